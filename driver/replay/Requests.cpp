#include "driver/replay/Requests.h"

#include "driver/output/Text.h"
#include "driver/replay/Records.h"
#include "frontend/Encoding.h"
#include "runtime/Messages.h"
#include "runtime/files/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <cmath>

namespace weft {
namespace {

/// The titles that each dimension's column may have, best first.
using Titles = std::map<std::string, std::vector<std::string>>;

/// "Sequence length" and "sequence_length" are the same title.
std::string keyOf(StringRef title) {
  std::string key = title.lower();
  llvm::erase_if(key, [](char c) { return llvm::is_contained({' ', '_', '-', '#'}, c); });
  return key;
}

std::optional<size_t> findColumn(const Record &header, ArrayRef<std::string> titles) {
  for (const std::string &title : titles) {
    auto found = llvm::find(header.cells, title);
    if (found == header.cells.end())
      found =
          llvm::find_if(header.cells, [&](StringRef cell) { return keyOf(cell) == keyOf(title); });
    if (found != header.cells.end())
      return found - header.cells.begin();
  }
  return std::nullopt;
}

/// A file's records from its header on.
struct Sheet {
  std::vector<Record> records;
  std::map<std::string, size_t> columns;

  auto fit() const {
    return std::pair(columns.size(), records.empty() ? 0 : records[0].cells.size());
  }
};

/// The header is the row that names the most dimensions, and any rows above it are a heading.
Sheet findHeader(std::vector<Record> records, const Titles &titles, size_t mostHeading) {
  Sheet sheet;
  size_t header = 0;
  for (size_t row = 0; row < std::min(records.size(), mostHeading + 1); ++row) {
    std::map<std::string, size_t> columns;
    for (const auto &[dim, own] : titles)
      if (std::optional<size_t> column = findColumn(records[row], own))
        columns[dim] = *column;
    if (columns.size() > sheet.columns.size()) {
      sheet.columns = std::move(columns);
      header = row;
    }
  }
  records.erase(records.begin(), records.begin() + header);
  sheet.records = std::move(records);
  return sheet;
}

Sheet readSheet(StringRef text, const Titles &titles, const std::string &path) {
  constexpr size_t longestHeading = 20;
  if (isJson(text))
    return findHeader(splitJson(text, path), titles, 0);
  std::optional<Sheet> best;
  // Quotes pair up only under the file's own delimiter.
  size_t openQuote = 0;
  for (char delimiter : {',', ';', '\t', '|'}) {
    CsvRecords csv = splitCsv(text, delimiter);
    Sheet sheet = findHeader(std::move(csv.records), titles, longestHeading);
    if (!best || sheet.fit() > best->fit()) {
      best = std::move(sheet);
      openQuote = csv.openQuote;
    }
  }
  if (openQuote > 0)
    refuse("{}:{}: a quote is never closed; close it, or save the file again", path, openQuote);
  return std::move(*best);
}

/// A spreadsheet's "#N/A" is none.
bool isComment(const Record &record) {
  return !record.cells.empty() && record.cells.front().starts_with("# ");
}

/// One column is the one open dimension, whatever title it has or lacks.
void takeLoneColumn(Sheet &sheet, const std::string &dim) {
  auto isNumber = [](const Record &record) {
    StringRef cell = record.cells.empty() ? "" : StringRef(record.cells[0]).ltrim("+-");
    return !cell.empty() && llvm::isDigit(cell.front());
  };
  auto first = llvm::find_if(sheet.records, isNumber);
  auto isWide = [](const Record &record) { return record.cells.size() > 1 && !isComment(record); };
  if (first == sheet.records.end() || llvm::any_of(sheet.records, isWide))
    return;
  sheet.records.insert(sheet.records.erase(sheet.records.begin(), first), {0, {dim}});
  sheet.columns[dim] = 0;
}

/// A whole number as a spreadsheet may show it: 1024, 1024.0, "1,024", 1 024 or 1.024E+03.
std::optional<int64_t> parseWhole(std::string cell) {
  static const llvm::Regex grouped(
      "^[1-9][0-9]{0,2}((,|\\.|'| |\u00a0|\u202f)[0-9]{3})+([.,]0{1,2})?$");
  if (SmallVector<StringRef> parts; cell.size() > 4 && grouped.match(cell, &parts)) {
    cell.resize(cell.size() - parts[3].size());
    llvm::erase_if(cell, std::not_fn(llvm::isDigit));
  }
  std::ranges::replace(cell, ',', '.');
  double value = 0;
  if (StringRef(cell).getAsDouble(value) || !(value >= 0 && value <= INT32_MAX) ||
      value != std::floor(value))
    return std::nullopt;
  return static_cast<int64_t>(value);
}

int64_t readNumber(const Record &record, size_t column, const Record &header, int64_t least,
                   const std::string &path) {
  static const llvm::Regex ambiguous("^[1-9][0-9]{0,2}[.,]000$");
  StringRef cell = column < record.cells.size() ? StringRef(record.cells[column]) : "";
  if (cell.empty())
    refuse("{}:{}: '{}' is missing; give it, or remove the row", path, record.line,
           header.cells[column]);
  if (cell.ends_with("000") && ambiguous.match(cell))
    refuse("{}:{}: '{}' is '{}', which may mean {} or a thousand times that; save the numbers "
           "without separators",
           path, record.line, header.cells[column], cell.str(), cell.drop_back(4).str());
  std::optional<int64_t> number = parseWhole(cell.str());
  if (!number || *number < least)
    refuse("{}:{}: '{}' is '{}'; give a whole number from {} up, or remove the row", path,
           record.line, header.cells[column], cell.take_front(40).str(), least);
  return *number;
}

bool isTotal(const Record &record) {
  return !record.cells.empty() &&
         llvm::is_contained({"total", "total:", "grandtotal", "sum"}, keyOf(record.cells.front()));
}

Requests countRequests(const Sheet &sheet, const std::string &path) {
  const Record &header = sheet.records.front();
  std::optional<size_t> counts = findColumn(header, {"count"});
  if (llvm::is_contained(llvm::make_second_range(sheet.columns), counts))
    counts.reset();
  auto hasSizes = [&](const Record &record) {
    return llvm::all_of(llvm::make_second_range(sheet.columns), [&](size_t column) {
      return column < record.cells.size() && parseWhole(record.cells[column]);
    });
  };
  Requests requests;
  for (const Record &record : llvm::drop_begin(sheet.records)) {
    // Logs that were joined repeat their header. A row of text may start as a comment does.
    if (record.cells == header.cells || (isComment(record) && !hasSizes(record)))
      continue;
    if (&record == &sheet.records.back() && isTotal(record)) {
      note("{}:{}: this row is a total, and was left out", path, record.line);
      continue;
    }
    if (record.cells.size() > header.cells.size())
      refuse("{}:{}: this row has {} cells, but the header has {}; quote a cell that holds the "
             "delimiter, or give each column a title",
             path, record.line, record.cells.size(), header.cells.size());
    NamedDims sizes;
    for (const auto &[dim, column] : sheet.columns)
      sizes[dim] = readNumber(record, column, header, 1, path);
    if (int64_t count = counts ? readNumber(record, *counts, header, 0, path) : 1)
      requests[sizes] += count;
  }
  return requests;
}

[[noreturn]] void refuseMissing(const Sheet &sheet, const std::set<std::string> &dims,
                                const std::string &dim, const std::string &title,
                                const std::string &path) {
  ArrayRef<std::string> cells = ArrayRef(sheet.records.front().cells).take_front(12);
  refuse("{}:{}: no column is called '{}', among: {}; name it with --column={}=TITLE{}", path,
         sheet.records.front().line, title, llvm::join(cells, ", "), dim,
         dims.size() > 1 ? fmt::format(", or give all requests one size with --dim={}=N", dim)
                         : "");
}

} // namespace

Requests readRequests(const std::string &path, const std::set<std::string> &dims,
                      const std::map<std::string, std::string> &columns) {
  Titles titles;
  for (const std::string &dim : dims)
    titles[dim] = dims.size() > 1 ? std::vector{dim}
                                  : std::vector<std::string>{dim, "length", "size", "tokens"};
  for (const auto &[dim, title] : columns) {
    if (!dims.contains(dim))
      misuse("--column names '{}', which is no open dimension of the model; use one of: {}", dim,
             llvm::join(dims, ", "));
    titles[dim] = {title};
  }

  Tensor bytes = readFile(path);
  std::string converted;
  StringRef text = toUtf8(path, {bytes.elements<char>().data(), bytes.bytes().size()}, converted);
  if (text.contains('\0'))
    refuse("{}: this is not text; save the requests as CSV or JSON Lines", path);
  Sheet sheet = readSheet(text, titles, path);
  if (sheet.columns.empty() && dims.size() == 1 && columns.empty())
    takeLoneColumn(sheet, *dims.begin());
  Requests requests;
  if (!sheet.records.empty()) {
    for (const auto &[dim, own] : titles)
      if (!sheet.columns.contains(dim))
        refuseMissing(sheet, dims, dim, own.front(), path);
    requests = countRequests(sheet, path);
  }
  if (requests.empty())
    refuse("{}: the file holds no requests; add a row for each", path);
  for (const auto &[dim, column] : sheet.columns)
    if (const std::string &title = sheet.records[0].cells[column];
        keyOf(title) != keyOf(titles[dim][0]))
      note("{}: the column '{}' gives {}", path, printable(title), printable(dim));
  return requests;
}

} // namespace weft
