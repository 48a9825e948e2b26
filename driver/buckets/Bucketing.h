// What --buckets does to compiling and to running.
#pragma once

#include "driver/Compilation.h"

namespace weft {

/// One executable for every size up to the largest of `options.buckets`.
Executable compileBuckets(const CompileOptions &options);

/// The bindings of `options`. A bucketed dimension that nothing binds has its largest size.
Bindings chosenBindings(const CompileOptions &options);

/// The one program that serves the chosen bindings: without buckets, the model as it is.
class ChosenProgram {
public:
  explicit ChosenProgram(const CompileOptions &options);

  Compilation &getCompilation() { return *compilation; }
  /// Makes the compiled program take and return tensors of the chosen sizes.
  Runnable atChosenSizes(const Runnable &padded) const;

private:
  std::unique_ptr<MLIRContext> context;
  std::optional<Compilation> compilation;
  Bucket bucket;
  size_t index = 0;
};

} // namespace weft
