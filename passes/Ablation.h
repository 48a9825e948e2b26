// Attributes of a module that each turn an optimisation off, for `weft report --ablate`.
#pragma once

#include "ir/Mlir.h"

#include "mlir/IR/BuiltinOps.h"

namespace weft {

/// Every op that computes is a kernel of its own.
constexpr std::string_view unfusedAttr = "weft.unfused";
/// On a systolic chip, no transfer overlaps arithmetic.
constexpr std::string_view singleBufferedAttr = "weft.single_buffered";

/// One of the above, from the module around `op`. Null if it is not set.
inline Attribute ablationOf(Operation *op, std::string_view name) {
  return (isa<ModuleOp>(op) ? op : op->getParentOfType<ModuleOp>())->getAttr(name);
}

} // namespace weft
