// What loads and stores have in common.
#pragma once

#include "ir/tile/Tile.h"

#include "mlir/IR/TypeUtilities.h"

namespace weft::tile {

/// A view of a tile.load or a tile.store.
struct Access {
  template <typename Op>
  explicit Access(Op op)
      : tile(op.getTile()), buffer(op.getBuffer()), base(op.getBase()), offsets(op.getOffsets()),
        valid{op.getValidRows(), op.getValidCols()},
        strides{op.getStrides()[0], op.getStrides()[1]}, rowCounts(op.getRowCounts()),
        rowStrides(op.getRowStrides()), isStore(std::is_same_v<Op, StoreOp>) {}

  /// Nothing if `op` is neither.
  static std::optional<Access> of(Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      return Access(load);
    if (auto store = dyn_cast<StoreOp>(op))
      return Access(store);
    return std::nullopt;
  }

  Type element() const { return getElementTypeOrSelf(tile); }
  /// The same, except after `legalize-types`.
  Type storedElement() const { return getElementTypeOrSelf(buffer); }

  Value tile, buffer, base, offsets;
  /// For the rows and the columns.
  std::array<Value, 2> valid;
  std::array<int64_t, 2> strides;
  /// The loops within one step of the rows' stride, outermost first.
  ArrayRef<int64_t> rowCounts, rowStrides;
  bool isStore;
};

} // namespace weft::tile
