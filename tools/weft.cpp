#include "driver/Commands.h"
#include "driver/ReportCommands.h"
#include "driver/buckets/Ranges.h"
#include "target/Error.h"
#include "tools/CommandLine.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Signals.h"

using namespace weft;

namespace {

void act(const CommandLine &line) {
  CompileOptions options{line.file, line.target, findPrecision(line.precision)};
  options.blocks = line.blocks;
  options.cores = line.cores;
  options.operandsInVmem = line.operands == "vmem";
  for (const std::string &shape : line.shapes)
    options.bindings.addShape(shape);
  for (const std::string &buckets : line.buckets)
    addBuckets(options.buckets, buckets);
  if (line.command == "sweep")
    return sweepCommand(options, line.dims, line.report);
  for (const std::string &dim : line.dims)
    options.bindings.addDim(dim);
  if (line.command == "compile")
    return compileCommand(options, line.emit, line.output);
  if (line.command == "run")
    return runCommand(options, line.run);
  if (line.command == "replay")
    return replayCommand(options, line.replay);
  reportCommand(options, line.report);
}

[[noreturn]] void exitOnFault(const char *reason) {
  llvm::errs() << "error: Weft itself failed: " << reason << "\n";
  std::_Exit(static_cast<int>(weft::Error::Kind::Fault));
}

} // namespace

int main(int argc, char **argv) {
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) { exitOnFault(reason); });
  llvm::sys::PrintStackTraceOnErrorSignal(argv[0]);
  llvm::sys::AddSignalHandler([](void *) { exitOnFault("it crashed"); }, nullptr);
  return runTool(Tool::Weft, argc, argv, act);
}
