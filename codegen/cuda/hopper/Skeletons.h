// The kernels that run on warpgroups. Each returns the block's threads, or nothing if its operands
// or its block do not suit them.
#pragma once

#include "codegen/cuda/lowering/Attention.h"

namespace weft::cuda::hopper {

std::optional<int64_t> buildContraction(ThreadBuilder &b, const CudaChip &chip,
                                        tile::ContractOp product, const Epilogue &epilogue);

std::optional<int64_t> buildAttention(ThreadBuilder &b, const CudaChip &chip,
                                      const Attention &attention);

} // namespace weft::cuda::hopper
