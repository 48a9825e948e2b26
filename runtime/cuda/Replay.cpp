#include "runtime/cuda/Replay.h"

namespace weft::cuda {
namespace {

struct Planner {
  const Program &program;
  int64_t mostUnrolled;
  std::vector<Loop>::const_iterator nextLoop = program.loops.begin();

  std::vector<ReplayStep> plan(int64_t next, int64_t end) {
    std::vector<ReplayStep> steps;
    auto append = [&](std::span<const Launch *const> launches) {
      if (steps.empty() || steps.back().loop)
        steps.emplace_back();
      steps.back().launches.insert(steps.back().launches.end(), launches.begin(), launches.end());
    };
    while (next < end) {
      if (nextLoop == program.loops.end() || nextLoop->begin != next) {
        append({{&program.launches[next++]}});
        continue;
      }
      const Loop &loop = *nextLoop++;
      std::vector<ReplayStep> body = plan(loop.begin, loop.end);
      next = loop.end;
      if (!loop.isCounted() || body.size() != 1 || body.front().loop ||
          loop.trips > mostUnrolled / std::ssize(body.front().launches)) {
        steps.push_back({.loop = &loop, .body = std::move(body)});
        continue;
      }
      for (int64_t trip = 0; trip < loop.trips; ++trip)
        append(body.front().launches);
    }
    return steps;
  }
};

/// Whether one writes bytes that the other touches. By address, since buffers share the arena.
bool conflict(const Launch &first, const Launch &second) {
  if (first.bufferBytes.empty() || second.bufferBytes.empty())
    return true;
  for (int64_t i = 0; i < std::ssize(first.buffers); ++i)
    for (int64_t j = 0; j < std::ssize(second.buffers); ++j)
      if ((i >= first.inputCount || j >= second.inputCount) &&
          first.buffers[i] - second.buffers[j] < second.bufferBytes[j] &&
          second.buffers[j] - first.buffers[i] < first.bufferBytes[i])
        return true;
  return false;
}

} // namespace

std::vector<std::vector<size_t>> dependenciesOf(std::span<const Launch *const> launches) {
  // A launch overtakes no more than this many, so the work stays near its data in the cache.
  constexpr size_t window = 16;
  std::vector<std::vector<size_t>> dependencies(launches.size());
  // Bit n stands for the launch n places earlier.
  std::vector<uint64_t> ancestors(launches.size());
  for (size_t own = 0; own < launches.size(); ++own) {
    // Any launch that lies further back precedes one of these.
    for (size_t distance = 1; distance <= std::min(own, 2 * window + 1); ++distance) {
      size_t other = own - distance;
      if (ancestors[own] >> distance & 1 ||
          (distance <= window && !conflict(*launches[own], *launches[other])))
        continue;
      dependencies[own].push_back(other);
      ancestors[own] |= (ancestors[other] | 1) << distance;
    }
  }
  return dependencies;
}

std::vector<ReplayStep> planReplay(const Program &program, int64_t mostUnrolled) {
  return Planner{program, mostUnrolled}.plan(0, std::ssize(program.launches));
}

} // namespace weft::cuda
