// Text files as editors and shells save them.
#pragma once

#include "ir/Mlir.h"

#include <string>

namespace weft {

/// Drops a byte-order mark. UTF-16, which PowerShell's `>` writes, is converted into `storage`.
StringRef toUtf8(const std::string &path, StringRef bytes, std::string &storage);

} // namespace weft
