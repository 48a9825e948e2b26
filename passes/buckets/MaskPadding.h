// The mask-padding pass for callers that gather the versions themselves.
#pragma once

#include "passes/buckets/Versions.h"
#include "target/Executable.h"

namespace weft {

/// Turns the versions' function into one that serves all their cases, and says what those are.
FailureOr<Bucket> maskPadding(Versions versions);

} // namespace weft
