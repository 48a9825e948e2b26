#include "target/Corner.h"

#include <algorithm>

namespace weft {
namespace {

using Sizes = std::span<const int64_t>;

void copy(const std::byte *from, Sizes fromShape, std::byte *to, Sizes toShape, int64_t width) {
  if (std::ranges::equal(fromShape, toShape)) {
    std::copy_n(from, product(fromShape) * width, to);
    return;
  }
  Sizes fromRest = fromShape.subspan(1), toRest = toShape.subspan(1);
  int64_t fromStep = product(fromRest) * width, toStep = product(toRest) * width;
  for (int64_t i = 0; i < std::min(fromShape.front(), toShape.front()); ++i)
    copy(from + i * fromStep, fromRest, to + i * toStep, toRest, width);
}

} // namespace

void copyCorner(const Tensor &from, const Tensor &to) {
  copy(from.bytes().data(), from.shape(), to.bytes().data(), to.shape(), byteWidth(from.type()));
}

} // namespace weft
