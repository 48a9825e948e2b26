// A long sum with few results would leave multiprocessors idle.
#pragma once

#include "ir/tile/Tile.h"
#include "target/Chip.h"

namespace weft::cuda {

/// On a kernel with one loop, until `splitLoops`: a number that divides its trips.
constexpr StringLiteral partsAttr = "cuda.parts";

/// Gives each part of such a loop to a block of its own, which stores what the loop carries.
/// A second kernel merges the parts, always in the same order, and does the rest.
void splitLoops(ModuleOp module, const Chip &chip);

} // namespace weft::cuda
