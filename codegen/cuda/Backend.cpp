#include "codegen/cuda/Backend.h"

#include "codegen/cuda/Dialect.h"
#include "codegen/cuda/EmitPtx.h"
#include "codegen/cuda/Passes.h"
#include "codegen/cuda/plan/Strategy.h"
#include "passes/Passes.h"

namespace weft::cuda {
#define GEN_PASS_REGISTRATION
#include "codegen/cuda/Passes.pass-decls.inc"
} // namespace weft::cuda

namespace weft {
namespace {

std::optional<cuda::Strategy> strategyOf(const Chip &chip, const KernelProfile &kernel,
                                         tile::ScheduleAttr schedule) {
  return cuda::priceStrategy(
      chip, kernel, blockOf(schedule),
      {schedule.getWarpgroups(), schedule.getSplitK(), schedule.getThreads()});
}

class CudaBackend : public Backend {
  SmallVector<int64_t> blockSizes(const Chip &chip, const KernelProfile &kernel,
                                  Axis axis) const override {
    return cuda::blockSizes(kernel, axis);
  }

  bool nestsRows() const override { return true; }

  std::optional<double> quickestSeconds(const Chip &chip, const KernelProfile &kernel,
                                        BlockShape block) const override {
    std::optional<cuda::Strategy> strategy = cuda::chooseStrategy(chip, kernel, block);
    return strategy ? std::optional(strategy->total()) : std::nullopt;
  }

  tile::ScheduleAttr completeSchedule(const Chip &chip, const KernelProfile &kernel,
                                      tile::ScheduleAttr schedule, bool maySplit) const override {
    cuda::Strategy best = cuda::chooseStrategy(chip, kernel, blockOf(schedule), maySplit).value();
    return tile::ScheduleAttr::get(schedule.getContext(), schedule.getBlock(),
                                   schedule.getRowLoops(), schedule.getColumnMajor(), best.splits,
                                   best.threads, best.usesWarpgroups);
  }

  std::optional<double> estimateSeconds(const Chip &chip, const KernelProfile &kernel,
                                        tile::ScheduleAttr schedule) const override {
    std::optional<cuda::Strategy> strategy = strategyOf(chip, kernel, schedule);
    return strategy ? std::optional(strategy->total()) : std::nullopt;
  }

  void annotate(tile::KernelOp kernel, const Chip &chip, const KernelProfile &profile,
                tile::ScheduleAttr schedule) const override {
    Builder builder(kernel);
    // The kernels that the next passes add have times of their own.
    kernel.setSeconds(APFloat(strategyOf(chip, profile, schedule)->seconds));
    if (schedule.getWarpgroups())
      kernel->setAttr(cuda::warpgroupsAttr, builder.getUnitAttr());
    if (schedule.getThreads() > 0)
      kernel->setAttr(cuda::threadsAttr, builder.getI64IntegerAttr(schedule.getThreads()));
    if (schedule.getSplitK() > 1)
      kernel->setAttr(cuda::splitKAttr, builder.getI64IntegerAttr(schedule.getSplitK()));
  }

  void addTilingPasses(OpPassManager &passes) const override {
    passes.addPass(cuda::createSplitK());
    passes.addPass(cuda::createMaterializeCasts());
  }

  void registerWith(DialectRegistry &registry) const override {
    registry.insert<cuda::CudaDialect>();
    cuda::registerTranslations(registry);
    cuda::registerCudaPasses();
  }

  void addLoweringPasses(OpPassManager &passes) const override {
    passes.addPass(createSplitContractions({.keepF16 = true}));
    passes.addPass(cuda::createTuneSoftmax());
    passes.addPass(createExpandMath({.roughTanh = true}));
    passes.addPass(cuda::createFuseMultiplies());
    passes.addPass(cuda::createGroupBlocks());
    passes.addPass(cuda::createOverlapLaunches());
    passes.addPass(cuda::createDistribute());
    passes.addPass(createCSEPass());
    passes.addPass(createLoopInvariantCodeMotionPass());
    passes.addPass(cuda::createLowerToLlvm());
  }

  LogicalResult emit(ModuleOp module, const Chip &chip, Program &program) const override {
    return cuda::emitPtx(module, chip, program);
  }
};

} // namespace

const Backend &cudaBackend() {
  static const CudaBackend backend;
  return backend;
}

} // namespace weft
