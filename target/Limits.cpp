#include "target/Limits.h"

#include "target/Error.h"

namespace weft {

RunLimits &runLimits() {
  static RunLimits limits;
  return limits;
}

void checkTrip(int64_t trip) {
  if (trip >= runLimits().trips)
    refuse("a loop's condition still holds after {} trips; check that the loop ends on these "
           "inputs, or raise --max-trips",
           trip);
}

void refuseInstructions() {
  refuse("the program is still running after {} instructions; check that it ends, or raise "
         "--max-instructions",
         runLimits().instructions);
}

} // namespace weft
