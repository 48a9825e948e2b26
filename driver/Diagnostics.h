// Turns MLIR's diagnostics and failures into Weft's errors.
#pragma once

#include "ir/Mlir.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace weft {

/// Such as "mlp.mlir:12:8 (dense/dot_general)". `model` stands for a place that is unknown.
std::string formatPlace(Location loc, std::string_view model);

/// Runs `step`, and if it fails refuses the model with the first error that it emitted. `model`
/// is the place of an error that has none of its own.
void refuseOnFailure(MLIRContext *context, std::string_view model,
                     function_ref<LogicalResult()> step);

/// Runs the passes that `addPasses` adds. A pass's error refuses the model, whereas IR that fails
/// to verify after a pass is a fault. `title` heads the passes in a timing report, and `afterPass`
/// gets the name of each that has succeeded.
void runPasses(ModuleOp module, std::string_view model,
               function_ref<void(OpPassManager &)> addPasses, StringRef title = "passes",
               function_ref<void(StringRef)> afterPass = {});

/// The name of the pass that this thread is in, or nothing. A signal handler may ask.
std::string_view runningPass();

} // namespace weft
