// Chooses a kernel's schedule and block shape by the back end's estimates, and says why.
#pragma once

#include "ir/tile/Tile.h"
#include "passes/Backend.h"
#include "passes/tiling/Schedule.h"

namespace weft {

/// Nothing if no block that the back end offers fits on the chip. If `wanted` has a size for each
/// of the kernel's axes, being near it counts before being quick.
std::optional<Schedule> chooseSchedule(const ElementProgram &program, const Backend &backend,
                                       const Chip &chip, ArrayRef<int64_t> wanted);

/// Only if remarks are on does this ask the back end about the other shapes again.
void explainBlock(tile::KernelOp kernel, const Schedule &schedule, const Backend &backend,
                  const Chip &chip);

} // namespace weft
