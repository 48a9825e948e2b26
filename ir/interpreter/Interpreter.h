// The reference interpreter: the oracle for both targets, and the constant folder.
#pragma once

#include "ir/graph/Graph.h"

namespace weft {

/// Whether `evaluate` knows `op`.
bool canEvaluate(Operation *op);

/// Runs one op with static shapes, other than a loop. Integer results are typed as signed.
SmallVector<Tensor, 1> evaluate(Operation *op, ArrayRef<Tensor> operands);

/// Sees each op after it has run, those in fusions and loops too, and may replace its results.
using Observer =
    function_ref<void(Operation *, ArrayRef<Tensor> operands, MutableArrayRef<Tensor> results)>;

/// Runs a model at any stage from `infer-shapes` to `assign-layouts`. The results have the types
/// of its signature.
std::vector<Tensor> interpret(func::FuncOp model, ArrayRef<Tensor> inputs, Observer observe = {});

} // namespace weft
