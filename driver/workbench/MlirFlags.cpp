#include "driver/workbench/MlirFlags.h"

#include "driver/Registry.h"
#include "runtime/Messages.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/CommandLine.h"

namespace weft {
namespace {

/// Null unless there are flags. They are global, as LLVM keeps their values.
MlirFlags *active = nullptr;

} // namespace

MlirFlags::MlirFlags(const std::vector<std::string> &flags) {
  if (flags.empty())
    return;
  weftRegistry();
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  SmallVector<const char *> arguments = {"weft"};
  for (const std::string &flag : flags)
    arguments.push_back(flag.c_str());
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (!llvm::cl::ParseCommandLineOptions(arguments.size(), arguments.data(), "", &stream))
    misuse("cannot read {}; write a value after '=', and see `weft-opt --help` for MLIR's flags",
           llvm::join(flags, " "));
  applyDefaultTimingManagerCLOptions(timer);
  whole = timer.getRootScope();
  active = this;
}

MlirFlags::~MlirFlags() { active = nullptr; }

TimingScope MlirFlags::time(StringRef name) {
  return active ? active->whole.nest(name) : TimingScope();
}

void MlirFlags::applyTo(PassManager &passes, TimingScope &timing) {
  if (!active)
    return;
  if (failed(applyPassManagerCLOptions(passes)))
    misuse("MLIR's flags do not go together; see `weft-opt --help`");
  passes.enableTiming(timing);
}

} // namespace weft
