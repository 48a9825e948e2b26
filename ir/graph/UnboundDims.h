// The refusal of a model whose named dimensions lack sizes.
#pragma once

#include "target/Error.h"

#include <set>

namespace weft {

struct UnboundDims : Error {
  UnboundDims(const std::string &message, std::set<std::string> names)
      : Error(Kind::BadInput, message), names(std::move(names)) {}

  /// All of them, though the message gives only the first.
  std::set<std::string> names;
};

} // namespace weft
