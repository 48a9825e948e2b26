#pragma once

#include "runtime/Cases.h"
#include "runtime/Inputs.h"

#include <algorithm>

namespace weft {

/// Runs a program as `weft-run` does, unless that would only be slow.
inline void runIfSmall(const Executable &executable) {
  constexpr int64_t mostBytes = 1 << 21, mostRepeats = 8;
  if (const SystolicChip *chip = executable.chip.systolic())
    if (chip->cores > mostRepeats || chip->vmemBytesPerCore > mostBytes)
      return;
  std::vector<Candidate> candidates;
  for (const Program &program : executable.programs) {
    if (program.memoryBytes > mostBytes || program.loops.size() > 3 ||
        std::ranges::any_of(program.loops, [](auto &loop) { return loop.trips > mostRepeats; }) ||
        std::ranges::any_of(program.launches, [](auto &each) { return each.grid > mostRepeats; }))
      return;
    // Only the interpreter has counters, so a damaged kernel never reaches a GPU.
    Probes probes{.counters = executable.chip.cuda() != nullptr};
    candidates.push_back({onDevice(executable, program, probes), program.dims, &program.bucket});
  }
  Runnable model = chooseCase(candidates, {}, nullptr, "input");
  model.run(randomInputs(model.inputs, 0));
}

} // namespace weft
