#include "ir/graph/IndexSpace.h"

#include <gtest/gtest.h>

#include <random>

namespace weft::graph {
namespace {

constexpr auto parallel = IndexSpace::Variable::Parallel;

int64_t valueOf(const IndexSpace &space, const IndexExpr &expr, const std::vector<int64_t> &loops) {
  int64_t sum = expr.constant;
  for (auto [var, coefficient] : expr.terms) {
    if (space[var].isLoop()) {
      sum += coefficient * loops[var];
      continue;
    }
    int64_t numerator = valueOf(space, space[var].numerator, loops);
    EXPECT_GE(numerator, 0);
    EXPECT_LT(numerator / space[var].divisor, space[var].extent);
    sum += coefficient * (numerator / space[var].divisor);
  }
  return sum;
}

TEST(IndexSpace, AMergingReshapeAndItsInverseCancel) {
  IndexSpace space;
  Index heads = space.add(parallel, {2, 19, 3, 20});
  Index merged = space.delinearize(IndexSpace::linearize(heads, {2, 19, 3, 20}), {38, 60});
  EXPECT_TRUE(space.isLinear(merged));
  EXPECT_EQ(space.delinearize(IndexSpace::linearize(merged, {38, 60}), {2, 19, 3, 20}), heads);
}

TEST(IndexSpace, NeighboursInMemoryNeedNoDivision) {
  IndexSpace space;
  IndexExpr row = space.add(parallel, 38);
  Index split = space.delinearize(row, {2, 19});
  EXPECT_FALSE(space.isLinear(split));
  EXPECT_EQ(dot(split, {19 * 128, 128}), row * 128);
}

TEST(IndexSpace, SplittingALoopRemovesItsDivision) {
  IndexSpace space;
  IndexExpr column = space.add(parallel, 60);
  std::optional<Split> split = space.findSplit(space.delinearize(column, {3, 20}).front());
  ASSERT_TRUE(split);
  EXPECT_EQ(split->inner, 20);
  space.split(*split, {&column});
  EXPECT_TRUE(space.isLinear(space.delinearize(column, {3, 20})));
}

TEST(IndexSpace, OverlappingWindowsAreNotInjective) {
  IndexSpace space;
  Index loops = space.add(parallel, {5, 3});
  EXPECT_TRUE(space.isInjective(dot(loops, {3, 1})));
  EXPECT_FALSE(space.isInjective(dot(loops, {2, 1})));
}

TEST(IndexSpace, ChainsOfReshapesAndReversalsKeepTheirValues) {
  const std::vector<std::vector<int64_t>> shapes{{2, 3, 12}, {8, 9}, {4, 1, 18}, {6, 4, 3}, {72}};
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    IndexSpace space;
    std::vector<int64_t> point{int64_t(random() % 6), int64_t(random() % 12)};
    IndexExpr linear = IndexSpace::linearize(space.add(parallel, {6, 12}), {6, 12});
    int64_t expected = point[0] * 12 + point[1];
    for (int step = 0; step < 4; ++step) {
      const std::vector<int64_t> &shape = shapes[random() % shapes.size()];
      Index index = space.delinearize(linear, shape);
      index.back() = index.back() * -1 + IndexExpr{shape.back() - 1};
      linear = IndexSpace::linearize(index, shape);
      expected += shape.back() - 1 - 2 * (expected % shape.back());
      ASSERT_EQ(valueOf(space, linear, point), expected);
    }
  }
}

TEST(IndexSpace, RangesHoldThroughChainsOfLongTransposes) {
  for (int64_t cols : {4099, 70'001, 300'000'007}) {
    IndexSpace space;
    IndexExpr linear = space.add(parallel, 7 * cols);
    int64_t start = 5 * cols + 3, expected = start;
    for (int step = 0; step < 8; ++step) {
      linear = dot(space.delinearize(linear, {7, cols}), {1, 7});
      expected = expected / cols + expected % cols * 7;
      auto [least, greatest] = space.range(linear);
      ASSERT_LE(least, 0);
      ASSERT_GE(greatest, 7 * cols - 1);
      ASSERT_LT(greatest - least, int64_t{1} << 40);
      ASSERT_EQ(valueOf(space, linear, {start}), expected);
    }
  }
}

} // namespace
} // namespace weft::graph
