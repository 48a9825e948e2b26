// Reads what the runtime needs out of the IR that `plan-memory` leaves.
#pragma once

#include "ir/graph/Bindings.h"
#include "ir/tile/Tile.h"
#include "target/Executable.h"

namespace weft {

NamedDims boundDims(ModuleOp module);

/// Checks that every buffer lies in the arena, as it may not in IR that was edited.
LogicalResult verifyPlan(func::FuncOp model);

/// All of the program but what the back end supplies.
Program describeProgram(func::FuncOp model);

/// Each constant in its layout, with zeros for padding.
/// Each leaves a plain buffer in the IR. `freesBlobs` needs a context that no other module shares.
std::vector<Weights> packWeights(func::FuncOp model, bool freesBlobs);

/// Calls `visit` once on each launch of `model` in order, with its kernel.
void forEachLaunch(func::FuncOp model, function_ref<void(tile::LaunchOp, tile::KernelOp)> visit);

} // namespace weft
