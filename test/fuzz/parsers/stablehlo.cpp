#include "frontend/stablehlo/Import.h"
#include "test/fuzz/parsers/Fuzzer.h"
#include "test/fuzz/parsers/Importing.h"

void feed(std::string_view input) {
  weft::importAndVerify(weft::stablehlo::openText("input", input));
}
