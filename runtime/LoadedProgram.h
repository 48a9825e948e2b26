// One program on its device, with its weights in place.
#pragma once

#include "runtime/Runnable.h"

namespace weft {

class LoadedProgram {
public:
  /// `program` is one of the executable's. Both must outlive this.
  LoadedProgram(const Executable &executable, const Program &program, Probes probes);

  /// An input that shares its storage with that of the run before is taken to be unchanged.
  Outcome run(std::span<const Tensor> inputs);

private:
  void upload(size_t position, const Tensor &tensor);
  Tensor download(const Binding &output);

  const Chip &chip;
  const Program &program;
  Probes probes;
  std::unique_ptr<Device> device;
  /// For each input, the storage of the tensor that the device still holds, if any.
  std::vector<std::weak_ptr<std::byte>> held;
  /// Since the last run.
  int64_t uploadedBytes = 0;
};

} // namespace weft
