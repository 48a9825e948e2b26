// Seeded random models give the unpadded model's answers at every size that their bucket serves.
#include "driver/buckets/Masking.h"
#include "driver/buckets/Ranges.h"
#include "frontend/Scans.h"
#include "frontend/Sorting.h"
#include "frontend/Windows.h"
#include "runtime/Cases.h"
#include "runtime/Compare.h"
#include "runtime/Inputs.h"

#include <gtest/gtest.h>

#include <random>

namespace weft {
namespace {

/// One op applied to `x` along `dim`. Which ops it makes depends on `choice`, and not on any size.
struct Step {
  GraphBuilder &b;
  Val x;
  int64_t dim;
  /// Another dimension.
  int64_t other;
  uint32_t choice;
  /// A scalar from 0 to 7, known only at run time.
  Val index;

  int64_t size() const { return x.shape()[dim]; }
  bool flag(int bit) const { return (choice >> bit) % 2 == 1; }
  Val number(double value) const { return b.splat(DType::F32, value); }
  Val zero() const { return b.splat(DType::I32, 0); }
  Val positions() const { return b.iota(DType::F32, x.shape(), dim); }

  Ints with(int64_t inDim, int64_t elsewhere) const {
    Ints list(x.rank(), elsewhere);
    list[dim] = inDim;
    return list;
  }
  Ints shapeWith(int64_t inDim) const {
    Ints shape(x.shape());
    shape[dim] = inDim;
    return shape;
  }
  Vals startsWith(Val inDim) const {
    Vals starts(x.rank(), zero());
    starts[dim] = inDim;
    return starts;
  }
  /// Swaps `dim` with the first dimension.
  Val turn(Val y) const {
    Ints order = countUp(y.rank());
    std::swap(order[0], order[dim]);
    return b.transpose(y, order);
  }
  /// Indices along `dim` that repeat, and run past both ends.
  Val scattered(int64_t count) const {
    Val ramp = b.mul(b.iota(DType::I32, {count}, 0), b.splat(DType::I32, 3));
    return b.sub(b.binary(Binary::Rem, b.add(ramp, index), b.splat(DType::I32, 11)),
                 b.splat(DType::I32, 1));
  }
};

using S = const Step &;

/// Each keeps the rank, and leaves no dimension empty.
const std::vector<Val (*)(S)> rules = {
    [](S s) { return s.turn(s.x); },
    [](S s) {
      constexpr Binary kinds[] = {Binary::Add, Binary::Mul, Binary::Max, Binary::Min};
      Ints dims = s.flag(2) ? Ints{s.dim} : Ints{s.dim, s.other};
      return s.b.add(s.x, s.b.reduceKeepingDims(kinds[s.choice % 4], s.x, dims));
    },
    [](S s) { return s.b.div(s.b.reduceKeepingDims(Binary::Add, s.x, s.dim), s.number(s.size())); },
    [](S s) { return s.b.softmax(s.x, s.flag(0) ? Ints{s.dim} : Ints{s.dim, s.other}); },
    [](S s) { return s.b.logSoftmax(s.x, s.dim); },
    // Attention, and without the softmax a plain contraction.
    [](S s) {
      Val rows = s.turn(s.x);
      Val scores = s.b.matmul(rows, rows, {{}, {}, {1, 2}, {1, 2}}, DType::F32);
      scores = s.flag(0) ? s.b.softmax(scores, s.flag(1) ? 1 : 0) : scores;
      return s.b.matmul(scores, rows, {{}, {}, {1}, {0}}, DType::F32);
    },
    [](S s) { return s.b.matmul(s.x, s.x, {{s.other}, {s.other}, {s.dim}, {s.dim}}, DType::F32); },
    [](S s) { return s.b.sliceDim(s.x, s.dim, s.size() - 1, s.size()); },
    [](S s) { return s.b.sliceDim(s.x, s.dim, s.size() / 2, s.size(), 1 + s.choice % 2); },
    [](S s) { return s.b.sliceDim(s.x, s.dim, 0, std::min<int64_t>(s.size(), 3)); },
    [](S s) { return s.b.sliceDim(s.x, s.dim, 0, s.size(), ceilDiv(s.size(), 3)); },
    [](S s) { return s.b.reverse(s.x, s.flag(0) ? Ints{s.dim} : Ints{s.dim, s.other}); },
    // A rotation, one of whose pieces may be empty.
    [](S s) {
      return s.b.concat({s.b.sliceDim(s.x, s.dim, 1, s.size()), s.b.sliceDim(s.x, s.dim, 0, 1)},
                        s.dim);
    },
    [](S s) {
      Val mark = s.b.splat(DType::F32, 0.25, s.shapeWith(2));
      return s.flag(0) ? s.b.concat({mark, s.x}, s.dim)
                       : s.b.concat({s.x, mark, s.b.negate(s.x)}, s.dim);
    },
    [](S s) {
      return s.b.pad(s.x, s.number(0.5), s.with(s.choice % 2, 0), s.with(3 - s.size() % 4, 0),
                     s.with(s.flag(1) ? 1 : 0, 0));
    },
    [](S s) {
      Window window{s.with(3, 1), s.with(1 + s.choice % 2, 1), s.with(1, 0), s.with(1, 0)};
      return pool(s.b, s.flag(1) ? Binary::Max : Binary::Add, s.x, window);
    },
    [](S s) { return pool(s.b, Binary::Add, s.x, {s.with(ceilDiv(s.size(), 2), 1)}); },
    [](S s) {
      Val kernel = s.b.iota(DType::F32, {3, s.x.shape()[2], 2}, 0);
      Window window{{}, {1 + s.choice % 2}, {1}, {1}};
      return convolve(s.b, s.x, kernel, {countUp(3), countUp(3), countUp(3), window}, DType::F32);
    },
    [](S s) { return scan(s.b, s.flag(0) ? Binary::Add : Binary::Max, s.x, s.dim, s.flag(1)); },
    [](S s) {
      ArrayRef<int64_t> shape = s.x.shape();
      Ints shapes[] = {{1, shape[0] * shape[1], shape[2]},
                       {shape[0], shape[1] * shape[2], 1},
                       {shape[2], shape[0], shape[1]},
                       {shape[1], shape[0], shape[2]}};
      return s.b.reshape(s.x, shapes[s.choice % 4]);
    },
    // Stretches a dimension whose size is 1 only in some cases.
    [](S s) {
      Val part = s.b.sliceDim(s.x, s.dim, 0, s.size() % 2 == 0 ? 1 : s.size());
      return s.b.mul(s.x, part);
    },
    [](S s) { return s.b.take(s.x, s.scattered(s.flag(0) ? 4 : s.size()), s.dim); },
    [](S s) { return s.b.gather(s.x, s.index, s.dim, s.shapeWith(ceilDiv(s.size(), 2))); },
    [](S s) {
      Val update = s.b.sliceDim(s.x, s.dim, 0, s.flag(0) ? 1 : ceilDiv(s.size(), 2));
      return s.b.insert(s.b.negate(s.x), update, s.startsWith(s.flag(1) ? s.index : s.zero()));
    },
    [](S s) {
      Val rows = s.turn(s.x);
      Val updates = s.b.reshape(rows, joined({s.size(), 1, rows.shape().drop_front()}));
      updates = s.b.sliceDim(updates, 2, 0, ceilDiv(updates.shape()[2], s.flag(1) ? 2 : 1));
      return s.b.scatter(s.flag(0) ? std::optional(Binary::Add) : std::nullopt, s.b.negate(rows),
                         updates, s.scattered(s.size()), int64_t{0});
    },
    // A recurrence, whose trips vary.
    [](S s) {
      Val state = s.b.splat(DType::F32, 0, s.shapeWith(1));
      Vals last = s.b.repeat(s.size(), {state, s.x}, [&](Val trip, ArrayRef<Val> carried) {
        Val next = s.b.add(carried[0], s.b.gather(s.x, trip, s.dim, s.shapeWith(1)));
        next = s.b.map<math::TanhOp>(next);
        return Vals{next, s.b.insert(carried[1], next, s.startsWith(trip))};
      });
      return s.b.add(last[0], last[1]);
    },
    [](S s) {
      auto isLess = [&](ArrayRef<Val> a, ArrayRef<Val> b) {
        return s.b.compare(Compare::Lt, a[0], b[0]);
      };
      return sort(s.b, isLess, s.x, s.dim).front();
    },
    [](S s) { return topK(s.b, s.x, std::min<int64_t>(s.size(), 2), s.dim).first; },
    [](S s) {
      Val best = s.b.convert(s.b.argExtreme(Binary::Max, s.x, s.dim, s.flag(0)), DType::F32);
      return s.b.reshape(best, s.shapeWith(1));
    },
    [](S s) { return s.b.add(s.x, s.b.div(s.positions(), s.b.like(s.x, s.size()))); },
    // A constant that the front end computes from the size, and one that it only cuts to the size.
    [](S s) {
      Ints numbers = countUp(s.size(), s.flag(0) ? s.size() % 3 : 1);
      Val row = s.b.convert(s.b.ints(numbers), DType::F32);
      return s.b.mul(s.x, s.b.broadcast(row, s.x.shape(), s.dim));
    },
    // A model may do anything at one size alone.
    [](S s) {
      return s.size() == 5 ? s.b.negate(s.x) : s.b.mul(s.x, s.number(s.size() == 3 ? 2 : 1));
    },
};

/// Applies the rule `first`, and then random ones, to an input of m x n x 3.
ModelImporter randomModel(uint32_t seed, size_t first, int steps) {
  return [=](const Bindings &bindings, Folding folding, MLIRContext &context) {
    GraphBuilder b(UnknownLoc::get(&context), folding);
    std::mt19937 engine(seed);
    Val x = b.addInput("x", DType::F32, {bindings.dims.at("m"), bindings.dims.at("n"), 3});
    Val index = b.addInput("index", DType::I32, {});
    for (int step = 0; step < steps; ++step) {
      int64_t dim = step == 0 ? 1 : engine() % 3, other = (dim + 1 + engine() % 2) % 3;
      size_t rule = step == 0 ? first : engine() % rules.size();
      x = rules[rule]({b, x, dim, other, static_cast<uint32_t>(engine()), index});
      b.addOutput("", x);
    }
    return b.finish(bindings.dims);
  };
}

void expectUnpaddedAnswers(const ModelImporter &import, const Buckets &buckets,
                           const std::string &target) {
  std::unique_ptr<MLIRContext> context = createContext();
  CompileOptions options{"model", target, DType::F32};
  std::vector<NamedDims> cases = casesAround(combinationsOf(buckets).back(), buckets, "model");
  size_t served = 0;
  for (auto &[module, bucket] : maskBucket(import, options, cases, *context).models) {
    Compilation masked(options, std::move(module));
    std::optional<Executable> executable;
    if (target != referenceTarget)
      executable = masked.compileExecutable();
    Runnable padded = executable ? onDevice(*executable, executable->programs.front())
                                 : masked.interpretAfter(Stage::Simplify);
    for (size_t index = 0; index < bucket.caseCount(); ++index, ++served) {
      Bindings sizes;
      for (const auto &[name, each] : bucket.lengths)
        sizes.dims[name] = each[index];
      SCOPED_TRACE(formatSizes(sizes.dims));
      Compilation unpadded({"model", std::string(referenceTarget)},
                           import(sizes, Folding::All, *context));
      Runnable oracle = unpadded.interpretAfter(Stage::InferShapes);
      std::vector<Tensor> inputs = randomInputs(oracle.inputs, served);
      std::vector<Tensor> got = atCase(padded, bucket, index).run(inputs).outputs;
      for (auto [position, own, wanted] : llvm::enumerate(got, oracle.run(inputs).outputs)) {
        Verdict verdict = compare(own, wanted, 1e-4);
        ASSERT_TRUE(verdict.matches) << "output " << position << ": " << verdict.detail;
      }
    }
  }
  EXPECT_EQ(served, cases.size());
}

/// WEFT_SEEDS asks for a longer search.
uint32_t seedCount(uint32_t usual) {
  const char *given = std::getenv("WEFT_SEEDS");
  return given ? std::stoi(given) : usual;
}

TEST(Buckets, ChainsOfOpsGiveTheUnpaddedAnswers) {
  for (uint32_t seed = 0; seed < seedCount(4 * rules.size()); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    expectUnpaddedAnswers(randomModel(seed, seed % rules.size(), 3), {{"m", {2}}, {"n", {6}}},
                          std::string(referenceTarget));
  }
}

TEST(Buckets, EachOpGivesTheUnpaddedAnswersOnBothTargets) {
  for (uint32_t seed = 0; seed < seedCount(rules.size()); ++seed) {
    for (const char *target : {"systolic", "cuda"}) {
      SCOPED_TRACE(fmt::format("seed {} on {}", seed, target));
      expectUnpaddedAnswers(randomModel(seed, seed % rules.size(), seed < rules.size() ? 1 : 3),
                            {{"m", {1, 3}}, {"n", {5, 9}}}, target);
    }
  }
}

} // namespace
} // namespace weft
