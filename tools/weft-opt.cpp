#include "driver/Registry.h"
#include "driver/workbench/Plugins.h"
#include "frontend/Import.h"
#include "runtime/Messages.h"
#include "target/Version.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace {

/// MLIR would load them only after it has made a flag of each pass. Returns the other arguments.
std::vector<char *> loadPlugins(std::span<char *> arguments) {
  std::vector<char *> others;
  for (char *argument : arguments)
    if (llvm::StringRef path = argument; path.consume_front("--load-pass-plugin="))
      weft::loadPlugin(path.str());
    else
      others.push_back(argument);
  return others;
}

} // namespace

int main(int argc, char **argv) {
  if (argc == 2 && llvm::StringRef(argv[1]) == "--list-ops") {
    llvm::outs() << weft::describeSupportedOps();
    return 0;
  }
  llvm::cl::AddExtraVersionPrinter(
      [](llvm::raw_ostream &out) { out << "Weft " WEFT_VERSION "\n"; });
  mlir::DialectRegistry registry;
  weft::registerWeft(registry);
  std::vector<char *> arguments;
  try {
    arguments = loadPlugins(std::span(argv, argc));
  } catch (...) {
    return weft::reportCurrentError();
  }
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      arguments.size(), arguments.data(),
      "Runs Weft's passes. --list-ops lists the ops that models may use.\n\n"
      "Example:\n  weft-opt imported.mlir --weft-infer-shapes --weft-simplify --weft-cast-bf16\n",
      registry));
}
