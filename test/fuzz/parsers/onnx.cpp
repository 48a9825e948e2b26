#include "frontend/onnx/Import.h"
#include "test/fuzz/parsers/Fuzzer.h"
#include "test/fuzz/parsers/Importing.h"

/// The folder does not exist, so no external data is read.
void feed(std::string_view input) {
  weft::importAndVerify(weft::openOnnx("absent/input.onnx", input));
}
