// The commands and flags of `weft` and `weft-run`.
#pragma once

#include "tools/CommandLine.h"

namespace CLI {
class App;
}

namespace weft {

/// Parsing with `app` then fills `line`.
void describeWeft(CLI::App &app, CommandLine &line);
void describeWeftRun(CLI::App &app, CommandLine &line);

} // namespace weft
