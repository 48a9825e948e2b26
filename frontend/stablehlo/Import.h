// StableHLO text to the graph dialect.
#pragma once

#include "frontend/Import.h"

namespace weft::stablehlo {

/// Whether MLIR text is StableHLO's rather than Weft's own, by the dialects that it names.
bool isStablehlo(StringRef text);

/// The ops and custom calls that can be imported, without their dialects.
std::vector<StringRef> opNames();

ModelImporter openText(const std::string &path, StringRef text);

} // namespace weft::stablehlo
