// Runs a program with masked padding on tensors of their real shapes.
#pragma once

#include "runtime/Runnable.h"
#include "runtime/files/TensorFile.h"

namespace weft {

/// The size of each bucketed dimension in one case.
std::map<std::string, int64_t> lengthsAt(const Bucket &bucket, size_t index);

/// `padded` at one of the cases of its bucket: it pads the inputs, adds the lengths, and cuts the
/// outputs. A model that is not bucketed stays as it is.
Runnable atCase(const Runnable &padded, const Bucket &bucket, size_t index);

/// One of the programs of an executable.
struct Candidate {
  Runnable padded;
  /// The sizes that the named dimensions have, padded.
  std::map<std::string, int64_t> dims;
  const Bucket *bucket;
};

/// The case that has `dims`, and takes the shapes in `inputs` if there are any. Of several, the
/// largest. Errors start with `place`.
Runnable chooseCase(std::span<const Candidate> candidates,
                    const std::map<std::string, int64_t> &dims, const TensorFile *inputs,
                    std::string_view place);

} // namespace weft
