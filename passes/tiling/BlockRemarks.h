// Says why a kernel has its block shape.
#pragma once

#include "ir/tile/Tile.h"
#include "passes/tiling/Schedule.h"

namespace weft {

/// Only if remarks are on does this ask the back end about the other shapes again.
void explainBlock(tile::KernelOp kernel, const Schedule &schedule, const Backend &backend,
                  const Chip &chip);

} // namespace weft
