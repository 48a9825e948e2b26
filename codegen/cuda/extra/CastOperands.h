// TMA moves bytes as they are, so the operands of warpgroups must be stored as bf16.
#pragma once

#include "ir/tile/Tile.h"
#include "target/Chip.h"

namespace weft::cuda {

/// Moves the casts of such operands into kernels of their own, which round the whole buffer.
void castOperands(ModuleOp module, const Chip &chip);

} // namespace weft::cuda
