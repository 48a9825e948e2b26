// What `select-tiles` and `emit-tiles` share: the ways in which a kernel could be tiled.
#pragma once

#include "ir/tile/Tile.h"
#include "passes/Backend.h"
#include "passes/tiling/Schedule.h"

namespace weft {

/// As in KernelProfile, of a module that holds buffers.
int64_t modelBytesOf(ModuleOp module);

/// One program for each tiled kernel that `kernel` becomes, in launch order.
FailureOr<std::vector<ElementProgram>> piecesOf(tile::UntiledKernelOp kernel, int64_t modelBytes);

/// Says why `kernel` has its block. Only if remarks are on does this price the others again.
void explainBlock(tile::KernelOp kernel, const Schedule &schedule, const Backend &backend,
                  const Chip &chip);

} // namespace weft
