// The tokens of MLIR text.
#pragma once

#include "ir/Mlir.h"

#include "llvm/ADT/StringRef.h"

namespace weft::stablehlo {

/// Reads tokens from the front of a text, past spaces and comments. Copy it to look ahead.
class Scanner {
public:
  explicit Scanner(StringRef text) : text(text) { skipSpace(); }

  StringRef rest() const { return text; }
  bool atEnd() const { return text.empty(); }
  bool at(StringRef punctuation) const { return text.starts_with(punctuation); }
  bool consume(StringRef punctuation);

  /// A name or a number, with any sigil such as % or @. Empty if none is next.
  StringRef word();
  StringRef peekWord() const { return Scanner(*this).word(); }
  /// What stands between the quotes, with escapes as written. Nothing if no whole string is next.
  std::optional<StringRef> string();
  /// What stands between the bracket that is next and its partner. Nothing if it has none.
  std::optional<StringRef> bracketed();
  /// Takes `count` characters.
  StringRef take(size_t count);

private:
  void skipSpace();

  StringRef text;
};

/// What the text between a string's quotes stands for. MLIR escapes all but plain ASCII.
std::string unescape(StringRef written);

} // namespace weft::stablehlo
