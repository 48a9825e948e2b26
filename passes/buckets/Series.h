// A number that depends on the case at which a bucket runs.
#pragma once

#include "ir/Mlir.h"

#include "llvm/ADT/STLExtras.h"

#include <vector>

namespace weft {

/// One number for each case. Arithmetic works case by case.
class Series {
public:
  /// The same in every case.
  Series(int64_t fixed) : numbers{fixed} {} // NOLINT(google-explicit-constructor)
  explicit Series(std::vector<int64_t> each) : numbers(std::move(each)) {
    if (llvm::all_equal(numbers))
      numbers.resize(1);
  }

  bool isFixed() const { return numbers.size() == 1; }
  int64_t operator[](size_t index) const { return numbers[isFixed() ? 0 : index]; }
  int64_t least() const { return *llvm::min_element(numbers); }
  int64_t most() const { return *llvm::max_element(numbers); }

  auto operator<=>(const Series &) const = default;

  static Series combine(const Series &a, const Series &b, auto &&function) {
    std::vector<int64_t> each(std::max(a.numbers.size(), b.numbers.size()));
    for (auto [index, number] : llvm::enumerate(each))
      number = function(a[index], b[index]);
    return Series(std::move(each));
  }
  friend Series operator+(const Series &a, const Series &b) { return combine(a, b, std::plus()); }
  friend Series operator-(const Series &a, const Series &b) { return combine(a, b, std::minus()); }
  friend Series operator*(const Series &a, const Series &b) {
    return combine(a, b, std::multiplies());
  }
  friend Series lesser(const Series &a, const Series &b) { return combine(a, b, std::ranges::min); }
  friend Series greater(const Series &a, const Series &b) {
    return combine(a, b, std::ranges::max);
  }

private:
  std::vector<int64_t> numbers;
};

/// The size of each of a tensor's dimensions.
using Extents = SmallVector<Series>;

inline Series elementsIn(ArrayRef<Series> extents) {
  Series all = 1;
  for (const Series &extent : extents)
    all = all * extent;
  return all;
}

/// The shape that holds every case.
inline SmallVector<int64_t> paddedShape(ArrayRef<Series> extents) {
  return llvm::to_vector(llvm::map_range(extents, std::mem_fn(&Series::most)));
}

} // namespace weft
