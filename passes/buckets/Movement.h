// Ops that move elements, rewritten so that the real elements stay together at the start of each
// dimension. Each rule returns what replaces its op, or null if the op serves as it is.
#pragma once

#include "passes/buckets/KnownValues.h"

namespace weft {

class Movement {
public:
  Movement(const Versions &versions, const KnownValues &known, RunTimeSizes &sizes)
      : versions(versions), known(known), sizes(sizes) {}

  Value rewrite(graph::BroadcastOp op);
  Value rewrite(graph::ReshapeOp op);
  Value rewrite(graph::SliceOp op);
  Value rewrite(graph::ReverseOp op);
  Value rewrite(graph::WindowOp op);
  Value rewrite(graph::GatherOp op);
  Value rewrite(graph::ConcatOp op);
  Value rewrite(graph::InsertOp op);
  Value rewrite(graph::ScatterOp op);

private:
  /// `from + i * step` for each position `i` along `dim` of `shape`.
  Value ramp(TensorBuilder &b, ArrayRef<int64_t> shape, int64_t dim, const Series &from,
             const Series &step);
  /// For each padded position in `to`, the padded position in `from` of the same real element.
  Value renumber(TensorBuilder &b, ArrayRef<Series> from, ArrayRef<Series> to);

  const Versions &versions;
  const KnownValues &known;
  RunTimeSizes &sizes;
};

} // namespace weft
