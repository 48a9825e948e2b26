#include "runtime/cuda/Replay.h"
#include "target/Loops.h"

#include <gtest/gtest.h>

#include <random>

namespace weft::cuda {
namespace {

void addRandomLoops(std::minstd_rand &random, int64_t begin, int64_t end, int depth,
                    std::vector<Loop> &loops) {
  while (depth > 0 && (begin += random() % 2) < end) {
    int64_t stop = begin + 1 + random() % (end - begin);
    loops.push_back({begin, stop, /*trips=*/static_cast<int64_t>(random() % 4), begin});
    addRandomLoops(random, begin, stop, depth - 1, loops);
    begin = stop;
  }
}

/// What ran and which conditions were read, in order. Every third is false, and all late ones.
struct History {
  std::vector<std::pair<const Launch *, int64_t>> events;
  int readings = 0;

  bool read(int64_t offset) {
    events.emplace_back(nullptr, offset);
    return ++readings % 3 != 0 && readings < 50;
  }

  void follow(std::span<const ReplayStep> steps) {
    for (const ReplayStep &step : steps) {
      for (const Launch *launch : step.launches)
        events.emplace_back(launch, 0);
      for (int64_t trip = 0; step.loop && (step.loop->isCounted() ? trip < step.loop->trips
                                                                  : read(step.loop->condition));
           ++trip)
        follow(step.body);
    }
  }
};

TEST(CudaReplay, KeepsTheOrderOfLaunchesAndConditions) {
  std::minstd_rand random(1);
  for (int round = 0; round < 200; ++round) {
    Program program;
    program.launches.resize(6);
    addRandomLoops(random, 0, 6, 3, program.loops);
    History walked, replayed;
    walkLaunches(
        program, [&](const Launch &launch) { walked.events.emplace_back(&launch, 0); },
        [&](int64_t offset) { return walked.read(offset); });
    replayed.follow(planReplay(program, /*mostUnrolled=*/random() % 12));
    ASSERT_EQ(replayed.events, walked.events) << round;
  }
}

TEST(CudaReplay, UnrollsOnlyShortCountedLoops) {
  Program program;
  program.launches.resize(4);
  for (auto [trips, steps] : {std::pair<int64_t, int>(100, 1), {INT64_MAX, 3}, {0, 3}}) {
    program.loops = {{1, 3, trips}};
    EXPECT_EQ(planReplay(program).size(), steps) << trips;
  }
}

} // namespace
} // namespace weft::cuda
