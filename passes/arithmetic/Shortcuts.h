// Shorter forms of a function, which its neighbours or its `afn` mark allow.
#pragma once

#include "passes/arithmetic/Lanes.h"

namespace weft::arithmetic {

/// What may replace `op`, which computes in f32 and whose operands are not yet expanded.
std::optional<Lanes> takeShortcut(ImplicitLocOpBuilder &at, Operation *op, bool hasTanh);

} // namespace weft::arithmetic
