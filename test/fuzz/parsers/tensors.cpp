#include "runtime/files/Npy.h"
#include "runtime/files/OnnxTensor.h"
#include "runtime/files/Safetensors.h"
#include "runtime/files/TensorFile.h"
#include "test/fuzz/parsers/Fuzzer.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace weft;

/// ASan cannot see the end of a mapped file, so only archives go through one.
void feed(std::string_view input) {
  static int file = memfd_create("input", 0);
  if (isSafetensors(input))
    readSafetensors(input, "input");
  else if (isNpy(input))
    readNpy(sourceOf(input), std::ssize(input), "input");
  else if (mayBeOnnxTensor(input) && !input.starts_with("PK"))
    readOnnxTensor(input, "input");
  else if (ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) >= 0)
    readTensorFile(fmt::format("/proc/self/fd/{}", file), "input");
}
