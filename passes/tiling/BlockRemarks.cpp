#include "passes/tiling/BlockRemarks.h"

#include "passes/Remarks.h"

namespace weft {
namespace {

std::string sidesOf(BlockShape block) {
  return formatShape(std::span(block).first(block[Depth] > 0 ? 3 : 2));
}

struct Rivals {
  std::multimap<double, BlockShape> bySeconds;
  /// By their number of elements.
  std::multimap<int64_t, BlockShape> unfit;
};

Rivals findRivals(const Schedule &schedule, const Backend &backend, const Chip &chip) {
  const KernelProfile &profile = schedule.profile;
  auto sizes = [&](Axis axis) { return backend.blockSizes(chip, profile, axis); };
  Rivals rivals;
  for (int64_t rows : sizes(Rows)) {
    for (int64_t cols : sizes(Cols)) {
      for (int64_t depth : profile.hasContraction() ? sizes(Depth) : SmallVector<int64_t>{0}) {
        BlockShape block = {rows, cols, depth};
        std::optional<double> seconds = backend.estimateSeconds(chip, profile, block);
        if (!seconds)
          rivals.unfit.emplace(rows * cols * std::max<int64_t>(depth, 1), block);
        else if (block != schedule.block)
          rivals.bySeconds.emplace(*seconds, block);
      }
    }
  }
  return rivals;
}

} // namespace

void explainBlock(tile::KernelOp kernel, const Schedule &schedule, const Backend &backend,
                  const Chip &chip) {
  if (!kernel.getContext()->getRemarkEngine())
    return;
  std::string_view name = kernel.getSymName();
  auto [others, unfit] = findRivals(schedule, backend, chip);
  explain(Choice::Made, kernel.getLoc(), "tile", [&] {
    std::string text = fmt::format("{} cuts {} into blocks of {}, estimated at {:.2f} us", name,
                                   sidesOf(schedule.profile.extents), sidesOf(schedule.block),
                                   schedule.seconds * 1e6);
    if (others.empty())
      return text + ", the only shape on offer that fits";
    auto [seconds, block] = *others.begin();
    return fmt::format("{}, the {} of {} shapes that fit; {} would take {:.2f} us", text,
                       seconds < schedule.seconds ? "nearest to --blocks" : "quickest",
                       others.size() + 1, sidesOf(block), seconds * 1e6);
  });
  if (unfit.empty())
    return;
  explain(Choice::Refused, kernel.getLoc(), "tile", [&] {
    return fmt::format("{} cannot have {} other shapes, which do not fit the on-chip memory, "
                       "registers or units of {}; the smallest is {}",
                       name, unfit.size(), chip.name, sidesOf(unfit.begin()->second));
  });
}

} // namespace weft
