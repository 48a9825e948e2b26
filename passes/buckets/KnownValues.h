// The values that are known at compile time in every case, though they may differ between cases.
#pragma once

#include "passes/buckets/RunTimeSizes.h"

namespace weft {

class KnownValues {
public:
  explicit KnownValues(const Versions &versions) : versions(versions) {}

  /// Notes the result of `op` if it is a constant, or small arithmetic on known values of fixed
  /// shapes. Ops are visited in order, and have their padded types.
  void visit(Operation *op);

  bool contains(Value value) const { return values.contains(value); }
  /// The value of a scalar i32, if it is known.
  std::optional<Series> numberIn(Value scalar) const;

  /// A known value as one constant where that serves every case, and otherwise from a table.
  FailureOr<Value> materialise(Value value, RunTimeSizes &sizes) const;

private:
  /// One tensor for all cases, or one for each. A splat may be a scalar.
  using Tensors = SmallVector<Tensor, 1>;

  /// The elements in one case, in that case's shape.
  Tensor inCase(Value value, size_t index, ArrayRef<Series> extents) const;

  const Versions &versions;
  DenseMap<Value, Tensors> values;
};

} // namespace weft
