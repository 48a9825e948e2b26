#include "driver/Registry.h"

#include "codegen/cuda/Backend.h"
#include "codegen/systolic/Backend.h"
#include "passes/Passes.h"

#include "mlir/Transforms/Passes.h"

namespace weft {

void registerWeft(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, tile::TileDialect, arith::ArithDialect, func::FuncDialect,
                  math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
  registerTransformsPasses();
  registerSharedPasses(backendFor);
  systolicBackend().registerWith(registry);
  cudaBackend().registerWith(registry);
}

const DialectRegistry &weftRegistry() {
  static const DialectRegistry registry = [] {
    DialectRegistry registry;
    registerWeft(registry);
    return registry;
  }();
  return registry;
}

const Backend &backendFor(const Chip &chip) {
  return chip.systolic() ? systolicBackend() : cudaBackend();
}

BackendLookup backendLookup(bool operandsInVmem) {
  if (!operandsInVmem)
    return backendFor;
  return [](const Chip &) -> const Backend & { return systolicVmemBackend(); };
}

} // namespace weft
