#include "frontend/stablehlo/Scanner.h"

#include "llvm/ADT/StringExtras.h"

namespace weft::stablehlo {
namespace {

/// The position of the quote that closes the string opened at `open`.
size_t closingQuote(StringRef text, size_t open) {
  for (size_t quote = open; (quote = text.find('"', quote + 1)) != StringRef::npos;) {
    size_t backslashes = quote - text.take_front(quote).rtrim('\\').size();
    if (backslashes % 2 == 0)
      return quote;
  }
  return StringRef::npos;
}

} // namespace

void Scanner::skipSpace() {
  while ((text = text.drop_while(llvm::isSpace)).starts_with("//"))
    text = text.substr(text.find('\n'));
}

StringRef Scanner::take(size_t count) {
  StringRef taken = text.take_front(count);
  text = text.substr(count);
  skipSpace();
  return taken;
}

bool Scanner::consume(StringRef punctuation) {
  return at(punctuation) && !take(punctuation.size()).empty();
}

StringRef Scanner::word() {
  if (atEnd())
    return {};
  size_t sigil = StringRef("%@#!^-+").contains(text[0]) ? 1 : 0, length = sigil;
  bool isNumber = length < text.size() && llvm::isDigit(text[length]) && text[0] != '%';
  for (; length < text.size(); ++length) {
    char c = text[length];
    bool isExponentSign = isNumber && (c == '-' || c == '+') && (text[length - 1] | 32) == 'e';
    bool isInValueName = text[0] == '%' && (c == '#' || c == '-');
    if (!llvm::isAlnum(c) && c != '_' && c != '.' && c != '$' && !isExponentSign && !isInValueName)
      break;
  }
  return length == sigil ? StringRef() : take(length);
}

std::optional<StringRef> Scanner::string() {
  size_t close = at("\"") ? closingQuote(text, 0) : StringRef::npos;
  if (close == StringRef::npos)
    return std::nullopt;
  return take(close + 1).drop_front().drop_back();
}

std::optional<StringRef> Scanner::bracketed() {
  char open = text.front(), close = open == '(' ? ')' : '>';
  int64_t depth = 0;
  for (size_t position = 0; position < text.size(); ++position) {
    char c = text[position];
    if (c == '"' && (position = closingQuote(text, position)) == StringRef::npos)
      break;
    if (c == open)
      ++depth;
    else if (c == close && !(c == '>' && text[position - 1] == '-') && --depth == 0)
      return take(position + 1).drop_front().drop_back();
  }
  return std::nullopt;
}

std::string unescape(StringRef written) {
  std::string text;
  while (!written.empty()) {
    bool isEscaped = written.size() > 1 && written.consume_front("\\");
    if (uint8_t byte = 0; isEscaped && written.size() > 1 &&
                          llvm::tryGetHexFromNibbles(written[0], written[1], byte)) {
      text += static_cast<char>(byte);
      written = written.drop_front(2);
      continue;
    }
    char c = written.front();
    text += isEscaped && c == 'n' ? '\n' : isEscaped && c == 't' ? '\t' : c;
    written = written.drop_front();
  }
  return text;
}

} // namespace weft::stablehlo
