#include "target/ExecutableFile.h"
#include "test/fuzz/parsers/Fuzzer.h"
#include "test/fuzz/parsers/Running.h"

#include <zlib.h>

#include <cstring>

using namespace weft;

/// Mends the checksum first, or no change would get past it. docs/file-formats.md has the offsets.
void feed(std::string_view input) {
  constexpr size_t checksumAt = 12, checkedFrom = 16;
  Tensor file(DType::U8, {std::ssize(input)});
  std::span<uint8_t> bytes = file.elements<uint8_t>();
  std::ranges::copy(input, bytes.begin());
  if (bytes.size() > checkedFrom) {
    uint32_t checksum = crc32_z(0, &bytes[checkedFrom], bytes.size() - checkedFrom);
    std::memcpy(&bytes[checksumAt], &checksum, sizeof(checksum));
  }
  runIfSmall(readExecutable(file, "input"));
}
