// Starting a zip archive that is written in large pieces.
#pragma once

#include <zip.h>

#include <string>

namespace weft {

/// An empty archive that `zip_close` writes to `path`, or null with `errno` set. One from
/// `zip_open` would make a temporary file of its own, and a system call for every 4 KiB.
zip_t *newZip(const std::string &path);

} // namespace weft
