// From the lowered module to PTX text, through LLVM's NVPTX target.
#pragma once

#include "ir/Mlir.h"
#include "target/Executable.h"

#include "mlir/IR/BuiltinOps.h"

namespace weft::cuda {

/// Registers the translations that `emitPtx` needs.
void registerTranslations(DialectRegistry &registry);

/// As Backend::emit.
LogicalResult emitPtx(ModuleOp module, const Chip &chip, Program &program);

} // namespace weft::cuda
