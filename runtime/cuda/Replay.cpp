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

} // namespace

std::vector<ReplayStep> planReplay(const Program &program, int64_t mostUnrolled) {
  return Planner{program, mostUnrolled}.plan(0, std::ssize(program.launches));
}

} // namespace weft::cuda
