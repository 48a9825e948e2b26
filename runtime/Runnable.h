// A model that is ready to run, on a device or otherwise.
#pragma once

#include "runtime/Device.h"

namespace weft {

/// What to learn of a run besides its outputs.
struct Probes {
  /// The emulator's timeline, and the PTX interpreter's counters.
  bool trace = false, counters = false;
  /// How many more runs a GPU times.
  int64_t repeats = 0;

  /// Refuses what the machine lacks. `chip` is null for the reference interpreter.
  void check(const Chip *chip) const;
};

struct Outcome {
  std::vector<Tensor> outputs;
  /// What ran the model, in words.
  std::string machine;
  /// The time taken with its label, such as "12.5 us emulated"; empty if there is none.
  std::string time;
  /// If one was asked for, the timeline as JSON.
  std::string trace;
  CountersByKernel counters;
  /// What this machine counts or measures, such as "cycles". docs/c-api.md lists the names.
  std::map<std::string, double> figures;
};

struct Runnable {
  std::vector<TensorSpec> inputs, outputs;
  /// The narrowest float type in play.
  DType precision = DType::F32;
  /// Takes tensors that match `inputs`.
  std::function<Outcome(std::span<const Tensor>)> run;
};

/// Runs `program`, one of the executable's, on a fresh device for its chip each time. Both must
/// outlive the result.
Runnable onDevice(const Executable &executable, const Program &program, Probes probes = {});

/// The same on one device, which the first run opens and which keeps the weights. An input that
/// shares its storage with that of the run before is taken to be unchanged.
Runnable residentOnDevice(const Executable &executable, const Program &program, Probes probes = {});

/// Only the emulator traces. `chip` is null for the reference interpreter.
void requireTraceable(const Chip *chip);

} // namespace weft
