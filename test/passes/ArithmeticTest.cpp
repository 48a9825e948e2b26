// Runs ops on the reference interpreter as written and as expanded, and compares the answers.
#include "ir/interpreter/Interpreter.h"
#include "passes/Passes.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace weft {
namespace {

constexpr int64_t samples = 4000;

struct Answers {
  std::vector<Tensor> written, expanded;
};

/// In `text`, "<T>" abbreviates a tensor of samples of type T.
Answers runBothWays(std::string text, ArrayRef<Tensor> inputs) {
  std::string prefix = fmt::format("tensor<{}x", samples);
  for (size_t at = text.find(" <"); at != std::string::npos; at = text.find(" <", at))
    text.replace(at + 1, 1, prefix);
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<tile::TileDialect>();
  auto module = parseSourceString<ModuleOp>(text, &context);
  if (!module)
    throw std::invalid_argument(text);
  auto model = cast<func::FuncOp>(module->getBody()->front());
  Answers answers{interpret(model, inputs)};
  PassManager passes(&context);
  passes.addPass(createExpandMath());
  passes.addPass(createLegalizeTypes());
  if (failed(passes.run(*module)))
    throw std::logic_error(text);
  answers.expanded = interpret(model, inputs);
  return answers;
}

/// Every pair of special values, then everyday sizes, values near 1, and arbitrary bits.
Tensor floatSamples(int operand) {
  std::vector<float> special;
  for (float size : {0.0F,   0.5F,    1.0F,    2.0F,          3.0F,        10.0F,    2.5F,
                     88.7F,  89.4F,   1e5F,    3.14159274F,   1.57079637F, 65520.0F, 1e-45F,
                     1e-38F, 0x1p31F, 0x1p63F, 3.4028235e38F, INFINITY,    NAN})
    special.insert(special.end(), {size, -size});
  std::mt19937 random(operand);
  std::uniform_real_distribution<float> unit(-1, 1);
  Tensor tensor(DType::F32, {samples});
  for (auto [i, x] : llvm::enumerate(tensor.elements<float>())) {
    float choices[] = {unit(random), 4 * unit(random), 100 * unit(random),
                       1 + std::ldexp(unit(random), -static_cast<int>(random() % 20)),
                       std::bit_cast<float>(static_cast<uint32_t>(random()))};
    size_t count = special.size();
    x = i < count * count ? special[operand ? i / count : i % count] : choices[random() % 5];
  }
  return tensor;
}

/// NaN must be NaN, a zero must have the right sign, and infinity comes after the largest float.
int64_t ulpsApart(float a, float b) {
  if (std::isnan(a) || std::isnan(b))
    return std::isnan(a) && std::isnan(b) ? 0 : INT32_MAX;
  return std::abs(int64_t{std::bit_cast<uint32_t>(a)} - std::bit_cast<uint32_t>(b));
}

struct Function {
  const char *name;
  int arity;
  int64_t mostUlps;
};

TEST(ExpandMath, FunctionsKeepTheirErrorBounds) {
  Function functions[] = {
      {"math.round", 1, 0}, {"math.sqrt", 1, 1},     {"math.cbrt", 1, 1},  {"math.exp", 1, 2},
      {"math.expm1", 1, 3}, {"math.log", 1, 2},      {"math.log1p", 1, 2}, {"math.sin", 1, 2},
      {"math.cos", 1, 2},   {"math.tan", 1, 4},      {"math.asin", 1, 3},  {"math.acos", 1, 3},
      {"math.atan", 1, 2},  {"math.sinh", 1, 3},     {"math.cosh", 1, 3},  {"math.tanh", 1, 4},
      {"math.asinh", 1, 3}, {"math.acosh", 1, 3},    {"math.atanh", 1, 3}, {"math.erf", 1, 7},
      {"math.erfc", 1, 7},  {"math.copysign", 2, 0}, {"math.powf", 2, 4},  {"math.atan2", 2, 3},
      {"arith.remf", 2, 0}};
  Tensor x = floatSamples(0), y = floatSamples(1);
  for (auto [name, arity, mostUlps] : functions) {
    Answers answers = runBothWays(fmt::format(R"(
      func.func @main(%x: <f32>, %y: <f32>) -> <f32> {{
        %0 = {} {} : <f32>
        return %0 : <f32>
      }})",
                                              name, arity == 1 ? "%x" : "%x, %y"),
                                  {x, y});
    auto want = answers.written[0].elements<float>(), got = answers.expanded[0].elements<float>();
    auto error = [&](int64_t i) { return ulpsApart(want[i], got[i]); };
    int64_t worst = 0;
    for (int64_t i = 0; i < samples; ++i)
      worst = error(i) > error(worst) ? i : worst;
    EXPECT_LE(error(worst), mostUlps)
        << fmt::format("{}({}, {}) is {}, not {}", name, x.elements<float>()[worst],
                       y.elements<float>()[worst], want[worst], got[worst]);
  }
}

/// Evenly over the range in which exp or erfc is neither 0 nor infinite, and then its very end.
Tensor evenSamples(float from, float to) {
  Tensor tensor(DType::F32, {samples});
  for (auto [i, x] : llvm::enumerate(tensor.elements<float>()))
    x = i < 100 ? std::bit_cast<float>(std::bit_cast<int32_t>(to) + static_cast<int32_t>(i) - 50)
                : std::lerp(from, to, static_cast<float>(i - 100) / (samples - 100));
  return tensor;
}

TEST(ExpandMath, MarkedFormsKeepTheirErrorBounds) {
  struct Bound {
    const char *op;
    double relative;
    float from, to;
  };
  for (auto [op, relative, from, to] : {Bound{"math.exp %x fastmath<afn>", 1e-5, -104, 88.72283F},
                                        {"math.exp %x {graph.accurate}", 0x1p-23, -104, 88.72283F},
                                        {"math.expm1 %x {graph.accurate}", 0x3p-23, -20, 88.72283F},
                                        {"math.erfc %x fastmath<afn>", 4e-4, -5, 10.1F}})
    for (const Tensor &x : {floatSamples(0), evenSamples(from, to)}) {
      Answers answers = runBothWays(fmt::format(R"(
        func.func @main(%x: <f32>) -> <f32> {{
          %0 = {} : <f32>
          return %0 : <f32>
        }})",
                                                op),
                                    {x});
      for (auto [in, want, got] :
           llvm::zip(x.elements<float>(), answers.written[0].elements<float>(),
                     answers.expanded[0].elements<float>()))
        ASSERT_TRUE(
            ulpsApart(want, got) == 0 ||
            (std::isfinite(want) && std::abs(want - got) <= relative * std::abs(want) + 3e-45))
            << fmt::format("{} of {} is {}, not {}", op, in, want, got);
    }
}

TEST(ExpandMath, OnePlusTanhDoesNotCancel) {
  Tensor x = evenSamples(-43, 43);
  Answers answers = runBothWays(R"(
    func.func @main(%x: <f32>) -> <f32> {
      %one = arith.constant dense<1.0> : <f32>
      %0 = math.tanh %x : <f32>
      %1 = arith.addf %0, %one : <f32>
      return %1 : <f32>
    })",
                                {x});
  for (auto [in, got] : llvm::zip(x.elements<float>(), answers.expanded[0].elements<float>()))
    ASSERT_NEAR(got * (1 + std::exp(-2.0 * in)) / 2, 1, 1e-5) << in;
}

/// Every pair of edge cases, then numbers of every length and either sign.
std::vector<uint64_t> integerSamples(int operand, int width) {
  uint64_t lowest = uint64_t{1} << (width - 1), bits = width;
  uint64_t edges[] = {0,        1,    ~0ULL,  2,          31,         32,
                      bits - 1, bits, lowest, lowest - 1, 0xffffffff, 1ULL << 32};
  std::mt19937_64 random(operand);
  std::vector<uint64_t> values(samples);
  for (auto [i, value] : llvm::enumerate(values)) {
    size_t count = std::size(edges);
    uint64_t size = random() >> random() % 64;
    value = i < count * count ? edges[operand ? i / count : i % count]
            : random() % 4    ? size
                              : -size;
  }
  return values;
}

/// `body` makes %r of `resultType` from the integers %x and %y and the floats %f and %g. In it, "T"
/// is the integers' type. Values cross the signature as 32-bit words.
void expectSameBits(int width, std::string body, std::string resultType = "T") {
  std::string text = R"(
    func.func @main(%x0: <i32>, %x1: <i32>, %y0: <i32>, %y1: <i32>, %f: <f32>, %g: <f32>)
        -> ( <i32>, <i32>) {
      %c32 = arith.constant dense<32> : <i64>)";
  auto resize = [&](const char *op, std::string value, std::string from, std::string to) {
    return fmt::format("arith.{} {} : <{}> to <{}>\n",
                       width == 64 && (from == "T" || to == "T") ? "bitcast" : op, value, from, to);
  };
  std::vector<Tensor> inputs;
  for (int operand : {0, 1}) {
    text += fmt::format(R"(
      %{0}l = arith.extui %{0}0 : <i32> to <i64>
      %{0}u = arith.extui %{0}1 : <i32> to <i64>
      %{0}h = arith.shli %{0}u, %c32 : <i64>
      %{0}w = arith.ori %{0}h, %{0}l : <i64>
      %{0} = {1})",
                        "xy"[operand],
                        resize("trunci", fmt::format("%{}w", "xy"[operand]), "i64", "T"));
    for (int shift : {0, 32}) {
      inputs.emplace_back(DType::I32, Shape{samples});
      llvm::transform(integerSamples(operand, width), inputs.back().elements<uint32_t>().begin(),
                      [&](uint64_t value) { return value >> shift; });
    }
  }
  inputs.insert(inputs.end(), {floatSamples(0), floatSamples(1)});
  text += body + "\n %w = " + resize("extui", "%r", resultType, "i64") + R"(
      %h = arith.shrui %w, %c32 : <i64>
      %0 = arith.trunci %w : <i64> to <i32>
      %1 = arith.trunci %h : <i64> to <i32>
      return %0, %1 : <i32>, <i32>
    })";
  for (size_t at = text.find("<T>"); at != std::string::npos; at = text.find("<T>", at))
    text.replace(at + 1, 1, fmt::format("i{}", width));

  Answers answers = runBothWays(text, inputs);
  for (auto [want, got] : llvm::zip(answers.written, answers.expanded)) {
    auto [left, right] = std::ranges::mismatch(want.elements<uint32_t>(), got.elements<uint32_t>());
    int64_t i = left - want.elements<uint32_t>().begin();
    ASSERT_EQ(i, samples) << fmt::format("i{}: {}: a word is {:#x}, not {:#x}", width, body, *left,
                                         *right);
  }
}

TEST(LegalizeTypes, IntegersOfEveryWidthKeepTheirValues) {
  for (int width : {1, 8, 32, 64}) {
    for (const char *op :
         {"addi",      "subi",      "muli",       "divsi", "divui", "remsi", "remui",
          "ceildivsi", "ceildivui", "floordivsi", "minsi", "maxsi", "minui", "maxui",
          "andi",      "ori",       "xori",       "shli",  "shrsi", "shrui"})
      expectSameBits(width, fmt::format("%r = arith.{} %x, %y : <T>", op));
    for (const char *op : {"absi", "ctpop", "ctlz"})
      expectSameBits(width, fmt::format("%r = math.{} %x : <T>", op));
    for (const char *test : {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"})
      expectSameBits(width, fmt::format("%r = arith.cmpi {}, %x, %y : <T>", test), "i1");
  }
}

TEST(LegalizeTypes, ConversionsRoundAndSaturate) {
  for (int width : {1, 8, 16, 32, 64}) {
    for (const char *sign : {"s", "u"}) {
      expectSameBits(width, fmt::format("%r = arith.fpto{}i %f : <f32> to <T>", sign));
      expectSameBits(width,
                     fmt::format(R"(
        %real = arith.{}itofp %x : <T> to <f32>
        %r = arith.bitcast %real : <f32> to <i32>)",
                                 sign),
                     "i32");
    }
  }
  expectSameBits(8, "%r = arith.extsi %x : <T> to <i16>", "i16");
}

TEST(LegalizeTypes, HalfFloatsRoundAfterEachOp) {
  for (const char *half : {"f16", "bf16"})
    expectSameBits(16,
                   fmt::format(R"(
      %a = arith.truncf %f : <f32> to <{0}>
      %b = arith.bitcast %x : <T> to <{0}>
      %one = arith.constant dense<1.0> : <{0}>
      %product = arith.mulf %a, %b : <{0}>
      %sum = arith.addf %product, %a : <{0}>
      %capped = arith.minnumf %b, %one : <{0}>
      %lower = arith.subf %sum, %capped : <{0}>
      %ordered = arith.cmpf ord, %lower, %lower : <{0}>
      %chosen = arith.select %ordered, %lower, %one : <i1>, <{0}>
      %r = arith.bitcast %chosen : <{0}> to <i16>)",
                               half),
                   "i16");
}

} // namespace
} // namespace weft
