#include "target/Chip.h"

#include "test/fuzz/parsers/Fuzzer.h"

void feed(std::string_view input) { weft::parseChip(input, "input").peakFlops(); }
