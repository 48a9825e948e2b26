include "mlir/Pass/PassBase.td"

def SplitK : Pass<"weft-cuda-split-k", "::mlir::ModuleOp"> {
  let summary = "Share a long reduction among several blocks";
  let description = [{
    Follows `emit-tiles`. A kernel marked `cuda.split_k` has too few tiles to fill the GPU, so each
    part of its loop goes to a block of its own, which stores its accumulators. A second kernel
    merges the parts, always in the same order, and runs the epilogue. For attention this is
    flash-decoding. A reduction with several loops becomes a kernel for each, which merges the parts
    of the loops before it. Other kernels stay as they are.
    Example: test/codegen/cuda/split-k.test
  }];
}

def MaterializeCasts : Pass<"weft-cuda-materialize-casts", "::mlir::ModuleOp"> {
  let summary = "Round the operands of warpgroups in kernels of their own";
  let description = [{
    Follows `cuda-split-k`. TMA moves bytes as they are, so a kernel marked `cuda.warpgroups` cannot
    cast its operands as it loads them. A new kernel rounds each such buffer whole, and later launches
    reuse the copy until the buffer changes. Other kernels stay as they are.
    Example: test/codegen/cuda/materialize-casts.mlir
  }];
}

def TuneSoftmax : Pass<"weft-cuda-tune-softmax", "::mlir::ModuleOp"> {
  let summary = "Spend fewer instructions on each of attention's scores";
  let description = [{
    Precedes `expand-math`. A constant factor of the scores and the subtraction of their maximum
    become one multiply-add before an exp2 that flushes subnormals. Rows with a huge maximum still
    subtract it first. Masks of positions are marked, so that a thread skips them where they hide
    nothing. A softmax outside attention stays as it is.
    Example: test/codegen/cuda/tune-softmax.mlir
  }];
}

def FuseMultiplies : Pass<"weft-cuda-fuse-multiplies", "::mlir::ModuleOp"> {
  let summary = "Add to a product without rounding it";
  let description = [{
    Follows `expand-math`. A sum with a product becomes `math.fma`. A subtraction stays as it is,
    since it may be meant to cancel exactly. So does a scaling of a loop's or a contraction's result,
    by which `cuda-distribute` finds the end of attention.
    Example: test/codegen/cuda/fuse-multiplies.mlir
  }];
  let dependentDialects = ["::mlir::math::MathDialect"];
}

def GroupBlocks : Pass<"weft-cuda-group-blocks", "::mlir::ModuleOp"> {
  let summary = "Order a contraction's blocks so that those running together share operands";
  let description = [{
    Blocks start in the order of their ids. Where the fastest digit of `tile.block_id` counts more
    than eight blocks, the ids are permuted to go down groups of eight rows. A wave of blocks then
    covers a squarish part of the result, whose operands stay in the L2 cache.
    Where the blocks' trips grow with their ids, as under a causal mask, the longest go first; on
    warpgroups, which take their tiles in a fixed order, each long one is paired with a short one.
    Example: test/codegen/cuda/group-blocks.mlir
  }];
}

def OverlapLaunches : Pass<"weft-cuda-overlap-launches", "::mlir::ModuleOp"> {
  let summary = "Start a short kernel while the one before it still runs";
  let description = [{
    This is CUDA's programmatic dependent launch, which Hopper and later chips have. A short kernel
    is marked `cuda.starts_early`, so that its launch and its setup overlap earlier work. The others
    are not, because blocks that start early crowd onto whichever multiprocessors have room. If any
    kernel starts early, all are marked `cuda.lets_next_start`.
    Example: test/codegen/cuda/overlap-launches.mlir
  }];
}

def Distribute : Pass<"weft-cuda-distribute", "::mlir::ModuleOp"> {
  let summary = "Turn kernels over tiles into the code of one thread";
  let description = [{
    Follows `split-contractions` and `expand-math`. Each kernel's body moves to an `llvm.func` in
    a nested module, which records its threads and shared memory. Tiles become a few scalars a
    thread, accesses the widest vectors that are provably aligned, reductions shuffles, and
    contractions a `cp.async` pipeline into `ldmatrix` and `mma.sync`. In a kernel marked
    `cuda.warpgroups` they become a TMA pipeline into `wgmma`.
    Example: test/codegen/cuda/distribute.mlir
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

def LowerToLlvm : Pass<"weft-cuda-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Leave only the `llvm` and `nvvm` dialects in each `llvm.func`";
  let description = [{
    Follows `cuda-distribute`. exp2, log2 and rsqrt become the GPU's approximations, which keep
    subnormals unless marked `afn`. A division marked `afn` or `arcp` loses its branch. Upstream
    patterns do the rest.
    Example: test/codegen/cuda/lower-to-llvm.mlir
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect", "::mlir::cf::ControlFlowDialect"];
}
