// Takes each barrier, wait, arrival and proxy fence out of the generated kernels in turn. The
// interpreter must trap or give NaN, which shows that it sees the mistake and that the step was
// needed.
#include "driver/Compilation.h"
#include "runtime/Elements.h"
#include "runtime/Inputs.h"
#include "target/Error.h"

#include <gmock/gmock.h>

#include <cmath>
#include <regex>
#include <sstream>
#include <utility>

namespace weft::cuda {
namespace {

struct Mutation {
  int line;
  size_t position;
  std::string original, replacement;
};

std::vector<Mutation> mutationsOf(const std::string &ptx) {
  static const std::regex synchronises(
      R"(\b(bar\.|barrier\.|fence\.proxy|mbarrier\.arrive|(cp\.async|cp\.async\.bulk|wgmma)\.wait|)"
      R"(mbarrier\.try_wait\S*\s+([%\w]+),)[^;]*;)");
  std::vector<Mutation> mutations;
  std::istringstream lines(ptx);
  size_t start = 0;
  int number = 1;
  bool setsUp = false;
  for (std::string line; std::getline(lines, line); start += line.size() + 1, ++number) {
    std::smatch found;
    bool isCandidate = line.find("bar") != std::string::npos ||
                       line.find("wait") != std::string::npos ||
                       line.find("fence") != std::string::npos;
    setsUp |= line.find("mbarrier.init") != std::string::npos;
    if (!isCandidate || !std::regex_search(line, found, synchronises))
      continue;
    // Triton has no fence after it initialises mbarriers, so the interpreter cannot demand one.
    if (std::exchange(setsUp, false) && found[1] == "fence.proxy")
      continue;
    // A guard may stand before it, so an instruction has to.
    std::string result = found[3].matched ? found[3].str() : "_";
    mutations.push_back(
        {number, start + found.position(), found.str(), fmt::format("mov.pred {}, 1;", result)});
  }
  return mutations;
}

bool hasNan(const Tensor &tensor) {
  Tensor wide = convertFloats(tensor, DType::F32);
  return std::ranges::any_of(wide.elements<float>(), [](float value) { return std::isnan(value); });
}

struct Case {
  const char *model, *chip, *blocks;
};

std::ostream &operator<<(std::ostream &out, const Case &each) {
  return out << each.model << " on " << each.chip << " " << each.blocks;
}

class CudaMutants : public testing::TestWithParam<Case> {};

TEST_P(CudaMutants, AreAllCaught) {
  setenv("WEFT_CUDA_DRIVER", "none", /*overwrite=*/1);
  std::string inputs = CODEGEN_TESTS "/cuda/Inputs/";
  CompileOptions options{inputs + GetParam().model + ".mlir", inputs + GetParam().chip + ".toml"};
  options.blocks = GetParam().blocks;
  Executable executable = Compilation(options).compileExecutable();
  Program &program = executable.programs.front();
  Runnable device = onDevice(executable, program);
  std::vector<Tensor> values = randomInputs(device.inputs, /*seed=*/0);
  auto givesNan = [&] { return hasNan(device.run(values).outputs.front()); };
  ASSERT_FALSE(givesNan());

  const std::string whole = program.code;
  std::vector<Mutation> mutations = mutationsOf(whole);
  EXPECT_GE(mutations.size(), 2);
  RecordProperty("mutants", mutations.size());
  for (const Mutation &mutation : mutations) {
    program.code = whole;
    program.code.replace(mutation.position, mutation.original.size(), mutation.replacement);
    SCOPED_TRACE(fmt::format("without line {}: {}", mutation.line, mutation.original));
    try {
      EXPECT_TRUE(givesNan());
    } catch (const Error &error) {
      // Only a trap names a thread. A mutant that fails to load proves nothing.
      EXPECT_THAT(error.what(), testing::HasSubstr(", thread "));
    }
  }
}

std::vector<Case> cases() {
  std::vector<Case> all;
  for (const char *chip : {"one-multiprocessor", "three-hoppers"})
    for (auto [model, blocks] : {std::pair("matmul-long", "128x256x64"),
                                 {"matmul-long", "128x128x64"},
                                 {"matmul-long", "64x128x64"},
                                 {"attention-long", "128x64x64"},
                                 {"attention-long", "64x64x128"},
                                 {"attention-decode", "16x128x32"}})
      all.push_back({model, chip, blocks});
  return all;
}

INSTANTIATE_TEST_SUITE_P(, CudaMutants, testing::ValuesIn(cases()));

} // namespace
} // namespace weft::cuda
