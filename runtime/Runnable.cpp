#include "runtime/Runnable.h"

#include "runtime/LoadedProgram.h"
#include "runtime/Messages.h"

namespace weft {
namespace {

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
            return LoadedProgram(executable, program, probes).run(inputs);
          }};
}

Runnable residentOnDevice(const Executable &executable, const Program &program, Probes probes) {
  Runnable model = onDevice(executable, program, probes);
  auto loaded = std::make_shared<std::optional<LoadedProgram>>();
  model.run = [&, probes, loaded](std::span<const Tensor> inputs) {
    if (!*loaded)
      loaded->emplace(executable, program, probes);
    return (*loaded)->run(inputs);
  };
  return model;
}

} // namespace weft
