// The mask-padding pass for callers that gather the versions themselves.
#pragma once

#include "passes/buckets/Versions.h"
#include "target/Executable.h"

namespace weft {

/// Turns the versions' function into one that serves all their cases, and says what those are.
FailureOr<Bucket> maskPadding(Versions versions);

/// The trips in each case of a loop that masking made count them at run time. Empty for any other.
/// They are kept in its location, which outlives lowering.
ArrayRef<int64_t> tripsByCase(Operation *loop);

} // namespace weft
