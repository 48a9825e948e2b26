#include "target/Loops.h"

#include "target/Error.h"
#include "target/Limits.h"

namespace weft {
namespace {

struct Walker {
  const Program &program;
  const std::function<void(const Launch &)> &run;
  const std::function<bool(int64_t)> &isTrue;

  /// `loops` starts with those among the launches from `next` to `end`.
  void walk(int64_t next, int64_t end, std::span<const Loop> loops) const {
    while (next < end) {
      if (loops.empty() || loops.front().begin != next) {
        run(program.launches[next++]);
        continue;
      }
      const Loop &loop = loops.front();
      for (int64_t trip = 0; loop.isCounted() ? trip < loop.trips : isTrue(loop.condition);
           ++trip) {
        if (!loop.isCounted())
          checkTrip(trip);
        walk(loop.begin, loop.end, loops.subspan(1));
      }
      next = loop.end;
      while (!loops.empty() && loops.front().begin < next)
        loops = loops.subspan(1);
    }
  }
};

} // namespace

void walkLaunches(const Program &program, const std::function<void(const Launch &)> &run,
                  const std::function<bool(int64_t)> &isTrue) {
  Walker{program, run, isTrue}.walk(0, std::ssize(program.launches), program.loops);
}

std::vector<int64_t> countRuns(const Program &program) {
  std::vector<int64_t> runs(program.launches.size(), 1);
  for (const Loop &loop : program.loops)
    if (loop.isCounted())
      for (int64_t launch = loop.begin; launch < loop.end; ++launch)
        runs[launch] = addRuns(0, runs[launch], loop.trips);
  return runs;
}

int64_t addRuns(int64_t total, int64_t each, int64_t runs) {
  if (__builtin_mul_overflow(each, runs, &each) || __builtin_add_overflow(total, each, &total))
    refuse("the model's loops make too many trips to count their cost in 64 bits; make fewer");
  return total;
}

} // namespace weft
