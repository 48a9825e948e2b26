#pragma once

#include "frontend/Import.h"

#include "mlir/IR/Verifier.h"

namespace weft {

/// Whatever a front end accepts must become valid IR.
inline void importAndVerify(const ModelImporter &import) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  if (failed(verify(*import({}, Folding::All, context))))
    std::abort();
}

} // namespace weft
