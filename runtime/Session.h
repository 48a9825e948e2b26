// A compiled model that is run many times, as a service or a script does.
#pragma once

#include "runtime/Cases.h"

namespace weft {

class Session {
public:
  /// `contents` is a .weft file. Errors, now and later, start with `place`.
  Session(const Tensor &contents, std::string place, Probes probes);
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;

  const Chip &chip() const { return executable.chip; }
  /// At the largest sizes that the model serves.
  std::span<const TensorSpec> inputs() const { return largest.inputs; }
  std::span<const TensorSpec> outputs() const { return largest.outputs; }

  /// `tensor` serves every run until the next call, and must not change.
  void setInput(size_t position, const Tensor &tensor);

  /// Runs the program that suits the inputs. Each program has a device of its own.
  Outcome run();

private:
  std::string place;
  Executable executable;
  std::vector<Candidate> candidates;
  Runnable largest;
  std::vector<std::optional<Tensor>> given;
  /// For the shapes of `given`, once they have run.
  std::optional<Runnable> chosen;
};

} // namespace weft
