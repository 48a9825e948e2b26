// From arguments to an exit status, for `weft` and `weft-run`.
#pragma once

#include "driver/ReportOptions.h"
#include "driver/replay/ReplayCommand.h"
#include "runtime/RunCommand.h"

namespace weft {

/// The flags as typed. Those that a command lacks keep their defaults.
struct CommandLine {
  /// Such as "compile" or "run".
  std::string command;
  std::string file;
  std::string target;
  std::string precision;
  std::string blocks;
  std::vector<std::string> dims, shapes, buckets;
  std::string emit, output;
  RunOptions run;
  ReportOptions report;
  ReplayOptions replay;
  std::optional<int64_t> cores;
  std::string operands;
  std::vector<std::string> plugins, extraPasses, keptInF32;
  /// Those that start with "--mlir-".
  std::vector<std::string> mlirFlags;
  std::string dumpFolder, remarks;
  int64_t rankedOps = 32;
  /// The later of the two reports that `diff` compares.
  std::string otherFile;
};

enum class Tool { Weft, WeftRun };

/// Parses the arguments, calls `act`, prints any error, and returns the exit status.
int runTool(Tool tool, int argc, char **argv, const std::function<void(const CommandLine &)> &act);

} // namespace weft
