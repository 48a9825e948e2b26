#include "driver/Registry.h"
#include "target/Version.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  llvm::cl::AddExtraVersionPrinter(
      [](llvm::raw_ostream &out) { out << "Weft " WEFT_VERSION "\n"; });
  mlir::DialectRegistry registry;
  weft::registerWeft(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
