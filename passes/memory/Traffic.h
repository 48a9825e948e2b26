// What kernels do with their buffers.
#pragma once

#include "ir/tile/Tile.h"

namespace weft {

/// The room that a buffer takes: whole DMA granules, which is more than a GPU needs.
int64_t roomFor(Value buffer);

/// About how many bytes one launch of its kernel moves to and from `argument`.
double trafficOf(BlockArgument argument);

/// Whether an address in `argument` depends on data, so that much of it may never be read.
bool isGathered(BlockArgument argument);

/// Whether the kernel loads each tile of `input` once, and then stores a tile to the same place in
/// `output`, so that the two may share memory.
bool updatesInPlace(BlockArgument input, BlockArgument output);

} // namespace weft
