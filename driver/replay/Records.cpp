#include "driver/replay/Records.h"

#include "target/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <nlohmann/json.hpp>

#include <sstream>

namespace weft {
namespace {

using Json = nlohmann::ordered_json;

/// Objects that nest deeper hold no sizes.
constexpr int deepestKey = 8;

bool consumeLineEnd(StringRef &text) {
  return text.consume_front("\r\n") || text.consume_front("\n") || text.consume_front("\r");
}

/// Takes one cell from `text`, and leaves what ends it. Nothing if a quote is never closed.
std::optional<std::string> takeCell(StringRef &text, char delimiter, size_t &line) {
  std::string cell;
  if (text.ltrim(' ').starts_with("\"")) {
    // Two quotes in a row stand for one.
    for (text = text.ltrim(' '); text.consume_front("\"");) {
      size_t end = text.find('"');
      if (end == StringRef::npos)
        return std::nullopt;
      cell += text.take_front(text.drop_front(end + 1).starts_with("\"") ? end + 1 : end);
      text = text.drop_front(end + 1);
    }
    line += llvm::count(cell, '\n');
  }
  StringRef rest =
      text.take_until([&](char c) { return c == delimiter || c == '\n' || c == '\r'; });
  text = text.drop_front(rest.size());
  return StringRef(cell + rest.str()).trim().str();
}

/// Python writes NaN and Infinity, which JSON lacks. They become null.
std::string withoutNonFinites(StringRef text) {
  std::string plain;
  for (bool isQuoted = false; !text.empty();) {
    if (!isQuoted && (text.consume_front("NaN") || text.consume_front("Infinity") ||
                      text.consume_front("-Infinity"))) {
      plain += "null";
      continue;
    }
    isQuoted ^= text.front() == '"';
    size_t taken = text.front() == '\\' ? 2 : 1;
    plain += text.take_front(taken);
    text = text.substr(taken);
  }
  return plain;
}

class JsonTable {
public:
  void addRow(const Json &value, size_t line) {
    records.push_back({line});
    addCells(value.is_object() ? "" : "size", value, 0);
  }

  std::vector<Record> records{{1}};

private:
  void addCells(const std::string &key, const Json &value, int depth) {
    if (value.is_object() && depth < deepestKey) {
      for (const auto &[inner, item] : value.items())
        addCells(depth == 0 ? inner : fmt::format("{}.{}", key, inner), item, depth + 1);
      return;
    }
    auto [column, isNew] = columns.try_emplace(key, columns.size());
    if (isNew)
      records.front().cells.push_back(key);
    std::vector<std::string> &cells = records.back().cells;
    cells.resize(std::max(cells.size(), column->second + 1));
    cells[column->second] = value.is_string()      ? value.get<std::string>()
                            : value.is_primitive() ? value.dump()
                                                   : value.type_name();
  }

  llvm::StringMap<size_t> columns;
};

} // namespace

CsvRecords splitCsv(StringRef text, char delimiter) {
  std::vector<Record> records;
  for (size_t line = 1; !text.empty(); ++line, consumeLineEnd(text)) {
    Record record{line};
    do {
      std::optional<std::string> cell = takeCell(text, delimiter, line);
      if (!cell)
        return {std::move(records), line};
      record.cells.push_back(std::move(*cell));
    } while (text.consume_front(StringRef(&delimiter, 1)));
    while (!record.cells.empty() && record.cells.back().empty())
      record.cells.pop_back();
    if (!record.cells.empty())
      records.push_back(std::move(record));
  }
  return {std::move(records)};
}

bool isJson(StringRef text) {
  return text.ltrim().starts_with("{") || text.ltrim().starts_with("[");
}

std::vector<Record> splitJson(StringRef text, const std::string &path) {
  JsonTable table;
  std::string plain = withoutNonFinites(text);
  text = plain;
  std::istringstream stream(plain);
  size_t line = 1;
  // A list is read item by item, so that each has its own line.
  bool inList = false;
  // A comma may follow a value, as it does in a log that was meant to become a list.
  for (size_t done = 0, start = 0;
       (start = text.find_first_not_of(" \t\r\n,", start)) != StringRef::npos;) {
    line += text.slice(std::exchange(done, start), start).count('\n');
    if (text[start] == (inList ? ']' : '[')) {
      inList = !inList;
      ++start;
      continue;
    }
    stream.clear();
    stream.seekg(static_cast<std::streamoff>(start));
    Json value;
    try {
      stream >> value;
    } catch (const Json::exception &) {
      refuse("{}:{}: this is not JSON; correct the line, or remove it if the log was cut short",
             path, line);
    }
    // The stream goes past the end of a number.
    if (value.is_number())
      start = text.find_first_not_of("0123456789+-.eE", start);
    else
      start = stream.eof() ? text.size() : static_cast<size_t>(stream.tellg());
    table.addRow(value, line);
  }
  if (inList)
    refuse("{}:{}: the list is never closed; end it with ']'", path, line);
  return std::move(table.records);
}

} // namespace weft
