// The skeleton of a kernel that is anchored by a contraction.
#pragma once

#include "codegen/cuda/lowering/Skeleton.h"

namespace weft::cuda {

/// Builds a pipelined loop over K on the tensor cores, and then the kernel's stores. `chain` is the
/// kernel's contractions, each adding to the one before. Returns the block's threads.
int64_t buildContraction(ThreadBuilder &b, const CudaChip &chip, ArrayRef<tile::ContractOp> chain,
                         const Epilogue &epilogue);

} // namespace weft::cuda
