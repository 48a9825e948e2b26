// The flags that `weft run` and `weft-run` share, and that other commands take some of.
#pragma once

#include "runtime/RunCommand.h"
#include "tools/Tool.h"

namespace weft {

/// Parsing with `app` then fills the other arguments.
void addTraceFlag(CLI::App &app, std::string &path);
void addInputFlags(CLI::App &app, RunOptions &run);
CLI::Option *addToleranceFlag(CLI::App &app, RunOptions &run);
void addRunFlags(CLI::App &app, RunOptions &run);
void describeWeftRun(CLI::App &app, std::string &file, RunOptions &run);

} // namespace weft
