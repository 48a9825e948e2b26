// What --help shows below the flags.
#pragma once

#include <string>
#include <string_view>

namespace weft {

/// For a program, such as "weft-run", or a command of `weft`, such as "compile".
std::string examplesOf(std::string_view name);

} // namespace weft
