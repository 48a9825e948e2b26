// Splits CSV and JSON Lines into cells of text.
#pragma once

#include "ir/Mlir.h"

#include <string>
#include <vector>

namespace weft {

struct Record {
  /// Where it starts in the file, from 1.
  size_t line = 0;
  /// Without quotes or the spaces around them. The last is not empty.
  std::vector<std::string> cells;
};

struct CsvRecords {
  std::vector<Record> records;
  /// The line of a quote that is never closed, before which the records end; otherwise 0.
  size_t openQuote = 0;
};

/// Leaves out empty rows.
CsvRecords splitCsv(StringRef text, char delimiter);

bool isJson(StringRef text);

/// Reads a run of JSON values, or lists of them. The first record holds the keys of all objects,
/// with those of inner objects as "outer.inner", and a bare value stands under "size".
std::vector<Record> splitJson(StringRef text, const std::string &path);

} // namespace weft
