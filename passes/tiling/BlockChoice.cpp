#include "passes/tiling/BlockChoice.h"

#include "passes/Remarks.h"

namespace weft {
namespace {

SmallVector<BlockShape, 0> blocksOnOffer(const KernelProfile &profile, const Backend &backend,
                                         const Chip &chip) {
  auto sizes = [&](Axis axis) { return backend.blockSizes(chip, profile, axis); };
  SmallVector<int64_t> widths = sizes(Cols);
  SmallVector<int64_t> depths = profile.hasContraction() ? sizes(Depth) : SmallVector<int64_t>{0};
  SmallVector<BlockShape, 0> blocks;
  for (int64_t rows : sizes(Rows))
    for (int64_t cols : widths)
      for (int64_t depth : depths)
        blocks.push_back({rows, cols, depth});
  return blocks;
}

/// The product of the factors by which the sizes differ, or 1 if `wanted` is for other kernels.
double distance(BlockShape block, ArrayRef<int64_t> wanted) {
  double factor = 1;
  if (wanted.size() == (block[Depth] > 0 ? 3 : 2))
    for (auto [size, other] : llvm::zip(block, wanted))
      factor *= static_cast<double>(std::max(size, other)) / std::min(size, other);
  return factor;
}

std::string sidesOf(BlockShape block) {
  return formatShape(std::span(block).first(block[Depth] > 0 ? 3 : 2));
}

struct Rivals {
  std::multimap<double, BlockShape> bySeconds;
  /// By their number of elements.
  std::multimap<int64_t, BlockShape> unfit;
};

Rivals findRivals(const Schedule &schedule, const Backend &backend, const Chip &chip) {
  Rivals rivals;
  for (BlockShape block : blocksOnOffer(schedule.profile, backend, chip)) {
    std::optional<double> seconds = backend.estimateSeconds(chip, schedule.profile, block);
    if (!seconds)
      rivals.unfit.emplace(block[Rows] * block[Cols] * std::max<int64_t>(block[Depth], 1), block);
    else if (block != schedule.block)
      rivals.bySeconds.emplace(*seconds, block);
  }
  return rivals;
}

} // namespace

std::optional<Schedule> chooseSchedule(const ElementProgram &program, const Backend &backend,
                                       const Chip &chip, ArrayRef<int64_t> wanted) {
  std::optional<Schedule> best;
  auto rank = [&](BlockShape block, double seconds) {
    return std::pair(distance(block, wanted), seconds);
  };
  for (const Schedule &schedule : possibleSchedules(program, backend.nestsRows())) {
    for (BlockShape block : blocksOnOffer(schedule.profile, backend, chip)) {
      std::optional<double> seconds = backend.estimateSeconds(chip, schedule.profile, block);
      if (!seconds || (best && rank(block, *seconds) >= rank(best->block, best->seconds)))
        continue;
      best = schedule;
      best->block = block;
      best->seconds = *seconds;
    }
  }
  if (best && best->profile.attention)
    best->headBlock = backend.blockSizes(chip, best->profile, Head).front();
  return best;
}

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
