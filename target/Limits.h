// The limits that more than one part of Weft keeps. docs/limits.md lists them all.
#pragma once

#include <cstdint>

namespace weft {

/// A window of a tensor has twice its rank, so this leaves room for any real model's.
constexpr int64_t maxRank = 128;
/// Of loops inside loops.
constexpr int64_t maxLoopDepth = 100;

/// What ends a run that would not end by itself.
struct RunLimits {
  /// Of a loop with a condition, each time that it is entered.
  int64_t trips = 1'000'000;
  /// The bundles that an emulated core issues in a run, or the instructions of a warp in a block.
  int64_t instructions = 10'000'000'000;
};

/// They hold for the whole process, as its other resource limits do. Set them before any run.
RunLimits &runLimits();

/// Refuses to let a loop with a condition start the trip of this number, counted from 0.
void checkTrip(int64_t trip);

[[noreturn]] void refuseInstructions();

} // namespace weft
