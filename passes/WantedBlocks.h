// Overriding the block shapes that the cost model would choose.
#pragma once

#include <string_view>

namespace weft {

/// On a module, the rows, columns and perhaps depth that its kernels' blocks should come nearest
/// to.
constexpr std::string_view blocksAttr = "graph.blocks";

} // namespace weft
