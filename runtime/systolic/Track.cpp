#include "runtime/systolic/Track.h"

#include <algorithm>
#include <utility>

namespace weft::emulator {

void Track::add(int64_t begin, int64_t end, std::string_view name) {
  if (!kept.empty())
    begin = std::max(begin, kept.back().end);
  if (begin >= end)
    return;
  append({begin, end, end - begin, name, end - begin});
  while (kept.size() > capacity) {
    resolution = std::max<int64_t>(1, 2 * resolution);
    for (const Slice &slice : std::exchange(kept, {}))
      append(slice);
  }
}

std::vector<double> Track::busyFractions(int64_t cycles, size_t parts) const {
  std::vector<double> fractions(parts);
  double partsPerCycle = static_cast<double>(parts) / std::max<int64_t>(cycles, 1);
  for (const Slice &slice : kept) {
    double begin = slice.begin * partsPerCycle, end = slice.end * partsPerCycle;
    double density = static_cast<double>(slice.busy) / (slice.end - slice.begin);
    for (auto part = static_cast<size_t>(begin); part < end && part < parts; ++part)
      fractions[part] += density * (std::min(end, part + 1.0) - std::max<double>(begin, part));
  }
  return fractions;
}

void Track::append(const Slice &slice) {
  if (kept.empty())
    return kept.push_back(slice);
  Slice &last = kept.back();
  bool sameName = last.name == slice.name;
  if ((sameName ? slice.begin - last.end : slice.end - last.begin) > resolution)
    return kept.push_back(slice);
  last.end = slice.end;
  last.busy += slice.busy;
  last.lead += sameName ? slice.lead : -slice.lead;
  if (last.lead < 0) {
    last.name = slice.name;
    last.lead = -last.lead;
  }
}

} // namespace weft::emulator
