// From routines to the instruction stream.
#pragma once

#include "codegen/systolic/machine/Machine.h"

namespace weft::systolic {

/// The whole module as bundles, once its routines have physical registers.
FailureOr<vliw::Code> emitCode(ModuleOp module, const SystolicChip &chip);

} // namespace weft::systolic
