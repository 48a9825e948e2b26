// Follows a dimension through the ops that keep it, in every case.
#pragma once

#include "passes/buckets/Versions.h"

namespace weft {

/// Dimensions of a reshape's source and of its result that hold the same elements. Those that are
/// always 1 are in no group.
struct ReshapeGroup {
  SmallVector<int64_t> from, to;
};

SmallVector<ReshapeGroup> groupsOf(graph::ReshapeOp op, const Versions &versions);

/// If `op` is a view or a cast that keeps `dim` of its result as it is, padding included, the
/// dimension of its source that this comes from.
std::optional<int64_t> sourceDim(Operation *op, int64_t dim, const Versions &versions);

/// exp(x - max(x)) / sum(exp(x - max(x))), along one dimension.
struct Softmax {
  graph::ReduceOp max, sum;
  arith::SubFOp shift;
  int64_t dim;
};

std::optional<Softmax> matchSoftmax(arith::DivFOp op, const Versions &versions);

} // namespace weft
