// What loads and stores have in common, and what can be proved of their addresses.
#pragma once

#include "codegen/cuda/Placement.h"

namespace weft::cuda {

/// A view of a tile.load or a tile.store.
struct Access {
  template <typename Op>
  explicit Access(Op op)
      : tile(op.getTile()), buffer(op.getBuffer()), base(op.getBase()), offsets(op.getOffsets()),
        valid{op.getValidRows(), op.getValidCols()},
        strides{op.getStrides()[Rows], op.getStrides()[Cols]}, rowCounts(op.getRowCounts()),
        rowStrides(op.getRowStrides()), isStore(std::is_same_v<Op, tile::StoreOp>) {}

  Type element() const { return getElementTypeOrSelf(tile); }
  /// The axis along which elements are neighbours in memory, if any.
  std::optional<Axis> contiguous() const;
  /// The axis of its vectors, even where those hold one element.
  Axis minor() const { return contiguous().value_or(Cols); }
  /// The most elements that provably lie in one aligned vector. A store's vectors are also either
  /// all valid or all invalid; a load's may end in elements that nothing uses.
  int64_t width() const;
  AccessProfile profile() const;

  Value tile, buffer, base, offsets;
  std::array<Value, 2> valid;
  Sizes strides;
  /// The loops within one step of `strides[Rows]`, outermost first.
  ArrayRef<int64_t> rowCounts, rowStrides;
  bool isStore;
};

/// Whether a copy that supplies zero bits where nothing is valid does the work of `mask`.
bool fillsWithZeroBits(tile::MaskOp mask);

} // namespace weft::cuda
