// The dialects, passes and back ends that make up Weft.
#pragma once

#include "passes/Backend.h"

namespace weft {

/// Adds Weft's dialects to `registry`, and makes its passes available by name.
void registerWeft(DialectRegistry &registry);

/// The one registry that `registerWeft` has filled.
const DialectRegistry &weftRegistry();

const Backend &backendFor(const Chip &chip);

/// `backendFor`, or the one for a systolic chip whose operands lie in VMEM.
BackendLookup backendLookup(bool operandsInVmem);

} // namespace weft
