// The pass that checks each kernel's form and picks its skeleton.
#include "codegen/cuda/Passes.h"
#include "codegen/cuda/hopper/Skeletons.h"
#include "codegen/cuda/lowering/Attention.h"
#include "codegen/cuda/lowering/Contraction.h"
#include "codegen/cuda/lowering/Distributor.h"
#include "codegen/cuda/plan/HopperPlan.h"
#include "passes/Settings.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace weft::cuda {

#define GEN_PASS_DEF_DISTRIBUTE
#include "codegen/cuda/Passes.pass-decls.inc"

namespace {

bool isTile(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector && vector.getRank() == 2 && vector.getElementType().isIntOrFloat();
}

/// Whether the Distributor or a skeleton translates `op`.
bool isSupported(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep());
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.getType().isIndex() ||
           (isTile(constant.getType()) && isa<SplatElementsAttr>(constant.getValue()));
  if (isa<tile::TileDialect>(op->getDialect()))
    return !isa<tile::AllocOp, tile::ConstantOp, tile::LaunchOp, tile::KernelOp>(op);
  if (!op->hasTrait<OpTrait::Elementwise>() && !isa<vector::BroadcastOp>(op))
    return isa<scf::YieldOp>(op);
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return op->getNumResults() == 1 &&
         (llvm::all_of(types, isTile) || llvm::all_of(types, llvm::IsaPred<IndexType>));
}

/// Whether the kernel is one chain of 16-bit contractions from zero, alone in its loop if it has
/// one, and an elementwise epilogue.
bool isContractionWithEpilogue(tile::KernelOp kernel, MutableArrayRef<tile::ContractOp> chain) {
  auto loop = dyn_cast<scf::ForOp>(chain.back()->getParentOp());
  Value sum = chain.front().getSum();
  if (loop && (loop.getNumResults() != 1 || sum != loop.getRegionIterArg(0) || !sum.hasOneUse() ||
               loop.getYieldedValues()[0] != chain.back() || !chain.back()->hasOneUse()))
    return false;
  if (!matchPattern(loop ? loop.getInitArgs()[0] : sum, m_AnyZeroFloat()))
    return false;
  for (auto [op, next] : llvm::zip(chain, chain.drop_front()))
    if (next.getSum() != op || !op->hasOneUse() || next.getLhs().getType() != op.getLhs().getType())
      return false;
  return !getElementTypeOrSelf(chain.front().getLhs()).isF32() &&
         !kernel
              .walk([&](Operation *op) {
                bool strays = isa<tile::ReduceOp>(op) || (isa<scf::ForOp>(op) && op != loop) ||
                              (isa<tile::StoreOp>(op) && op->getParentOp() != kernel);
                return strays ? WalkResult::interrupt() : WalkResult::advance();
              })
              .wasInterrupted();
}

std::optional<Epilogue> epilogueAfter(tile::KernelOp kernel,
                                      MutableArrayRef<tile::ContractOp> chain) {
  if (!isContractionWithEpilogue(kernel, chain))
    return std::nullopt;
  Operation *last = kernel.getBody()->findAncestorOpInBlock(*chain.back());
  return Epilogue::of(last->getResult(0), llvm::to_vector(kernel.getOps<tile::StoreOp>()));
}

LogicalResult checkForm(tile::KernelOp kernel, MutableArrayRef<tile::ContractOp> chain) {
  ArrayRef<int64_t> block = kernel.getBlock();
  SmallVector<int64_t> used(chain.empty() ? block.drop_back() : block);
  int64_t least = chain.empty() ? 1 : fragmentSide;
  // Warpgroups take a contraction's columns in whole panels.
  if (chain.size() == 1 && kernel->hasAttr(warpgroupsAttr) &&
      used[Cols] % hopper::panelElements == 0)
    used[Cols] = llvm::bit_floor<uint64_t>(used[Cols]);
  if (block[Rows] * block[Cols] < warpSize ||
      llvm::any_of(used, [&](int64_t size) { return size < least || !llvm::isPowerOf2_64(size); }))
    return kernel.emitOpError("has a block that warps cannot divide; use powers of two from ")
           << least << ", and at least " << warpSize << " elements";

  // Attention's second contraction is as deep as the block, and its first as the head.
  int64_t head = chain.empty() ? 1 : sizesOf(chain.front().getLhs())[Cols];
  WalkResult walk = kernel.getBody()->walk([&](Operation *op) -> WalkResult {
    if (!isSupported(op))
      return op->emitOpError("has a form that weft-tile does not make, so no GPU lowering");
    for (Value result : op->getResults())
      for (Axis axis : {Rows, Cols})
        if (isTile(result.getType()) &&
            !llvm::is_contained({int64_t{1}, block[axis], chain.empty() ? 1 : block[K], head},
                                sizesOf(result)[axis]))
          return op->emitOpError("makes ") << result.getType() << ", which is no tile of the block";
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

/// The skeleton for any kernel with no contraction. Returns the block's threads.
int64_t buildElementwise(ThreadBuilder &b, tile::KernelOp kernel, const KernelProfile &profile) {
  Sizes tile = {kernel.getBlock()[Rows], kernel.getBlock()[Cols]};
  Runs runs = runsFor(profile.accesses);
  int64_t threads = threadsFor(tile, runs);
  if (auto wanted = kernel->getAttrOfType<IntegerAttr>(threadsAttr))
    threads = llvm::PowerOf2Ceil(std::clamp(wanted.getValue().getSExtValue(), warpSize,
                                            std::min(product(tile), hardwareThreads)));
  ThreadMap map = mapThreads(tile, runs, threads);
  Distributor(b, ThreadLayout::of(b, map)).translate(*kernel.getBody());
  return map.threads();
}

/// Picks the kernel's skeleton. Returns the block's threads.
FailureOr<int64_t> build(ThreadBuilder &b, const CudaChip &chip, tile::KernelOp kernel) {
  SmallVector<tile::ContractOp> chain;
  kernel.walk([&](tile::ContractOp op) { chain.push_back(op); });
  if (failed(checkForm(kernel, chain)))
    return failure();
  // Warpgroups wait only after they have set themselves up.
  bool usesWarpgroups = !chain.empty() && kernel->hasAttr(warpgroupsAttr);
  if (!usesWarpgroups)
    b.awaitEarlierKernels();
  if (chain.empty())
    return buildElementwise(b, kernel, profileOf(kernel, [](Operation *) { return true; }));

  auto orRefusal = [&](std::optional<int64_t> threads) -> FailureOr<int64_t> {
    if (threads)
      return *threads;
    return kernel.emitOpError("has operands, blocks or a chip that do not suit warpgroups; remove ")
           << warpgroupsAttr;
  };
  if (std::optional<Epilogue> epilogue = epilogueAfter(kernel, chain)) {
    if (!usesWarpgroups)
      return buildContraction(b, chip, chain, *epilogue);
    return orRefusal(chain.size() == 1 ? hopper::buildContraction(b, chip, chain.front(), *epilogue)
                                       : std::nullopt);
  }
  if (auto attention =
          chain.size() == 2 ? Attention::match(kernel, chain[0], chain[1]) : std::nullopt)
    return usesWarpgroups ? orRefusal(hopper::buildAttention(b, chip, *attention))
                          : buildAttention(b, chip, *attention);
  return chain.front().emitOpError(
      "must start attention or one chain of 16-bit contractions from zero, with an elementwise "
      "epilogue; run weft-split-contractions first");
}

struct Distribute : impl::DistributeBase<Distribute> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Chip> chip = chipOf(module);
    if (failed(chip))
      return signalPassFailure();
    if (!chip->cuda()) {
      emitError(module.getLoc()) << "the module is for " << chip->name
                                 << ", which is no GPU; compile it with --target=cuda";
      return signalPassFailure();
    }

    ModuleOp device = ThreadBuilder::createDeviceModule(module);
    for (auto kernel : module.getOps<tile::KernelOp>()) {
      ThreadBuilder b(device, kernel);
      FailureOr<int64_t> threads = build(b, *chip->cuda(), kernel);
      if (failed(threads))
        return signalPassFailure();
      b.finish(*threads);
      // What remains of the kernel is what its launches refer to.
      kernel.getBody()->clear();
    }
  }
};

} // namespace
} // namespace weft::cuda
