// The order in which a tensor's kernels want its dimensions to lie in memory.
#pragma once

#include "passes/tiling/ElementProgram.h"

namespace weft {

class DimOrders {
public:
  /// Fusions must come in the order in which they run.
  void consult(graph::FusionOp fusion, ArrayRef<ElementProgram> programs);

  /// Major first. A dimension moves only if every kernel with an opinion wants it to.
  SmallVector<int64_t> choose(Value tensor) const;
  /// The dimensions that some kernel wants to be contiguous.
  std::set<int64_t> wishesFor(Value tensor) const { return votes.lookup(homeOf(tensor)).minor; }

private:
  struct Votes {
    /// For the contiguous dimension, and for the one next to it.
    std::set<int64_t> minor, second;
  };

  void consultContraction(const ElementProgram &program);
  void consultOther(const ElementProgram &program);
  Value homeOf(Value tensor) const { return homes.lookup_or(tensor, tensor); }

  /// An update votes with its base, so that it can happen in place.
  DenseMap<Value, Value> homes;
  DenseMap<Value, Votes> votes;
};

} // namespace weft
