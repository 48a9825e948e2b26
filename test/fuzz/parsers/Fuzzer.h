// The entry point that libFuzzer calls. Each file of this folder is one program, and defines
// `feed`.
#pragma once

#include "target/Error.h"
#include "target/Limits.h"

#include <span>

/// May throw an `Error`, and may do nothing that a sanitizer objects to.
static void feed(std::string_view input);

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  weft::runLimits() = {.trips = 4, .instructions = 5'000};
  try {
    feed({data, size});
  } catch (const weft::Error &) {
    return 0;
  }
  return 0;
}
