// From arguments to an exit status, for `weft` and `weft-run`.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace weft {

/// Parses the arguments, which lack the program's name, by the flags that `describe` adds. Then
/// calls `act`, prints any error, and returns the exit status.
int runTool(std::vector<std::string> arguments, const std::function<void(CLI::App &)> &describe,
            const std::function<void()> &act);

} // namespace weft
