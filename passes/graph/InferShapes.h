// The infer-shapes pass for callers that hold their bindings as values.
#pragma once

#include "ir/graph/Bindings.h"
#include "ir/graph/Graph.h"

#include "mlir/Pass/Pass.h"

namespace weft {

std::unique_ptr<Pass> createInferShapes(Bindings bindings);

/// The arguments as they are written, with their unknown sizes.
SmallVector<DeclaredInput, 0> declaredInputs(func::FuncOp model);

} // namespace weft
