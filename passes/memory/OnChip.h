// Which buffers lie in CMEM, the memory on the chip that all cores share.
#pragma once

#include "ir/tile/Tile.h"
#include "target/Chip.h"

namespace weft {

struct OnChipPlan {
  /// Of the allocs in CMEM, from its start.
  llvm::MapVector<Value, int64_t> offsets;
  int64_t bytes = 0;
};

/// Keeps intermediates on the chip, those that move most for their size first. Then it adds a
/// `tile.prefetch` for each weight that there is room for, and time in the launches before its own.
OnChipPlan planOnChip(func::FuncOp model, const Chip &chip);

/// Undoes the prefetches of an earlier plan.
void removePrefetches(func::FuncOp model);

} // namespace weft
