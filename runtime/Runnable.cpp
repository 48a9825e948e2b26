#include "runtime/Runnable.h"

#include "runtime/Messages.h"
#include "runtime/Units.h"

#include <fmt/core.h>

#include <algorithm>

namespace weft {
namespace {

int64_t storedBytes(const Binding &binding) {
  return binding.layout.storedElements() * byteWidth(binding.spec.type);
}

std::string describeTime(const RunStats &stats, const Chip &chip) {
  if (stats.measuredSeconds)
    return formatSeconds(*stats.measuredSeconds) + " measured";
  if (!chip.systolic())
    return "";
  int64_t cycles = 0;
  for (const LaunchCost &launch : stats.launches)
    cycles += launch.cycles;
  return fmt::format("{} emulated, {} cycles", formatSeconds(cycles / chip.clockHz), cycles);
}

Outcome execute(const Executable &executable, const Program &program,
                std::span<const Tensor> inputs, Probes probes) {
  const Chip &chip = executable.chip;
  std::unique_ptr<Device> device = chip.systolic() ? openEmulator(chip, program, probes.trace)
                                                   : openCuda(chip, program, probes.counters);
  for (const auto *all : {&executable.weights, &program.weights})
    for (const Weights &weights : *all)
      device->upload(weights.offset, weights.bytes.bytes().size(),
                     [&](std::span<std::byte> stored) {
                       std::ranges::copy(weights.bytes.bytes(), stored.begin());
                     });
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Binding &input = program.inputs[i];
    device->upload(input.offset, storedBytes(input),
                   [&](std::span<std::byte> stored) { pack(inputs[i], input.layout, stored); });
  }

  Outcome outcome;
  RunStats stats = device->run();
  outcome.trace = std::move(stats.trace);
  outcome.counters = std::move(stats.counters);
  outcome.machine = device->describe();
  for (const Binding &output : program.outputs) {
    const Tensor &tensor = outcome.outputs.emplace_back(output.spec.type, output.spec.shape);
    device->download(output.offset, storedBytes(output), [&](std::span<const std::byte> stored) {
      unpack(stored, output.layout, tensor);
    });
  }
  // Only now, since a run may update its inputs in place. The first batch warms the GPU up.
  if (probes.repeats > 0 && device->timeRuns(probes.repeats))
    stats.measuredSeconds = device->timeRuns(probes.repeats);
  outcome.time = describeTime(stats, chip);
  return outcome;
}

std::vector<TensorSpec> specsOf(const std::vector<Binding> &bindings) {
  std::vector<TensorSpec> specs;
  for (const Binding &binding : bindings)
    specs.push_back(binding.spec);
  return specs;
}

} // namespace

void requireTraceable(const Chip *chip) {
  if (!chip || !chip->systolic())
    misuse("--trace needs a systolic chip, and {} is not one; drop it, or use --target=systolic",
           chip ? chip->name : "the reference");
}

void Probes::check(const Chip *chip) const {
  if (trace)
    requireTraceable(chip);
  if ((counters || repeats > 0) && !(chip && chip->cuda()))
    misuse("{} needs a CUDA chip, and {} is not one; drop it, or use --target=cuda",
           counters ? "--counters" : "--repeat", chip ? chip->name : "the reference");
}

Runnable onDevice(const Executable &executable, const Program &program, Probes probes) {
  probes.check(&executable.chip);
  return {specsOf(program.inputs), specsOf(program.outputs), executable.precision,
          [&, probes](std::span<const Tensor> inputs) {
            return execute(executable, program, inputs, probes);
          }};
}

} // namespace weft
