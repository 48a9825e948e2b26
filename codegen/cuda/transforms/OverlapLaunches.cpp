#include "codegen/cuda/Passes.h"
#include "ir/tile/Tile.h"
#include "passes/Settings.h"

namespace weft::cuda {

#define GEN_PASS_DEF_OVERLAPLAUNCHES
#include "codegen/cuda/Passes.pass-decls.inc"

namespace {

/// On an H100 longer kernels gained under 2%, and some took twice as long.
constexpr double longestEarlySeconds = 6e-6;

struct OverlapLaunches : impl::OverlapLaunchesBase<OverlapLaunches> {
  void runOnOperation() override {
    FailureOr<Chip> chip = chipOf(getOperation());
    if (failed(chip))
      return signalPassFailure();
    auto kernels = getOperation().getOps<tile::KernelOp>();
    auto isShort = [](tile::KernelOp kernel) {
      return kernel.getSeconds().convertToDouble() < longestEarlySeconds;
    };
    if (!chip->cuda() || chip->cuda()->arch.starts_with("sm_8") || llvm::none_of(kernels, isShort))
      return;
    for (tile::KernelOp kernel : kernels) {
      kernel->setAttr(letsNextStartAttr, UnitAttr::get(&getContext()));
      if (isShort(kernel))
        kernel->setAttr(startsEarlyAttr, UnitAttr::get(&getContext()));
    }
  }
};

} // namespace
} // namespace weft::cuda
