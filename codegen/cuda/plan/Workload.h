// What the estimates of all skeletons share: a kernel's grid, its traffic, and assumed figures.
#pragma once

#include "codegen/cuda/plan/Partition.h"

namespace weft::cuda {

// Assumed for every chip, since the descriptions do not give them. Rates are a multiprocessor's.
constexpr double memoryLatencyCycles = 1000, sharedBytesPerCycle = 128, instructionsPerCycle = 128;

constexpr int64_t bf16Bytes = 2;
/// For each of attention's scores: a maximum, a multiply-add, exp2, a sum and a cast.
constexpr int64_t softmaxInstructions = 5;

inline int64_t headBlockOf(const KernelProfile &kernel) {
  return std::max<int64_t>(llvm::PowerOf2Ceil(kernel.attention->head), fragmentSide);
}

/// Whether a kernel with reductions stores whole tiles too, for which it needs a loop of its own.
bool storesInLoop(const KernelProfile &kernel);

/// Concurrent demands overlap, but not perfectly: a little more than the greatest.
double overlapped(std::initializer_list<double> demands);

/// The time of a kernel that does little but move so many bytes.
double streamingSeconds(const Chip &chip, double bytes);

/// A kernel in blocks of one shape, with its loop cut into `splits` for separate blocks.
struct Workload {
  Workload(const Chip &chip, const KernelProfile &kernel, BlockShape block, int64_t splits = 1);

  /// The bytes of the part of a tensor that lies within `sizes`.
  double bytesWithin(const AccessProfile &access, BlockShape sizes) const;
  /// One tile's traffic, in whole granules.
  double traffic(const AccessProfile &access, int64_t granuleBytes) const;
  double hbmSeconds() const;
  double tensorFlopsPerCycle() const;
  /// The steps of an average block.
  double trips() const;
  /// The part of a contraction or of attention that follows its loop.
  KernelProfile epilogue() const;
  /// The registers that a thread of attention needs for each score.
  double registersPerScore() const;

  const Chip &chip;
  const CudaChip &gpu;
  const KernelProfile &kernel;
  BlockShape block;
  Sizes tile;
  /// The number of tiles, and the trips of the loop for each.
  int64_t blocks, steps, splits;
};

} // namespace weft::cuda
