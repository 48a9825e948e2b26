// Describes a scheduled element program for the back ends' cost models.
#pragma once

#include "passes/tiling/Schedule.h"

namespace weft {

/// Fills in what follows from the schedule's axes. Choosing those has set the rest of its profile.
void completeProfile(Schedule &schedule, const ElementProgram &program);

} // namespace weft
