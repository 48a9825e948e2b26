// Says why a pass chose or refused something, through MLIR's remark engine.
#pragma once

#include "ir/Mlir.h"

#include "mlir/IR/Location.h"

namespace weft {

enum class Choice { Made, Refused };

/// Calls `why` only if the user asked for the remarks of `category`, which is the pass's name.
void explain(Choice choice, Location loc, StringRef category, function_ref<std::string()> why);

/// The user's name for `op`, and its line if the model is text: "dense/add (line 12)".
std::string mention(Operation *op);

} // namespace weft
