#include "driver/Registry.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  weft::registerWeft(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
