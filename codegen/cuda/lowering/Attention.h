// The skeleton of a kernel that streams keys and values past a block of queries.
#pragma once

#include "codegen/cuda/lowering/Skeleton.h"

namespace weft::cuda {

/// The landmarks of such a kernel. The code between them is translated like any other.
struct Attention {
  /// Nothing if the kernel, whose contractions these are, has another form.
  static std::optional<Attention> match(tile::KernelOp kernel, tile::ContractOp scores,
                                        tile::ContractOp sum);

  /// The sum over all keys.
  Value total() { return (loop ? loop.getOperation() : sum.getOperation())->getResults().back(); }
  /// Translates the reductions ahead of the second product, after which only the rounded weights
  /// need stay live.
  void reduceRows(Distributor &distributor);
  /// Stores the statistics, and returns the slots of the epilogue's result.
  Slots finish(Distributor &distributor);

  /// Queries times keys, and weights times values.
  tile::ContractOp scores, sum;
  /// Over the keys. Null if one block holds them all.
  scf::ForOp loop;
  /// The loads of masks and biases.
  SmallVector<Value> scoreLoads;
  /// Of a column for each of the block's rows, by which a part of the keys can be merged.
  SmallVector<tile::StoreOp> statistics;
  /// Starts from the total, divided by its rows' weights unless the keys are only a part.
  Epilogue epilogue;
};

/// Each warp owns whole rows, so the scores never leave its registers: they are reduced by
/// shuffles among four lanes, and the weights are the next product's fragments as they lie.
/// Returns the block's threads.
int64_t buildAttention(ThreadBuilder &b, const CudaChip &chip, Attention attention);

} // namespace weft::cuda
