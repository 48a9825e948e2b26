#include "target/ExecutableFile.h"

#include "target/Error.h"

#include <gmock/gmock.h>

#include <bit>

namespace weft {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

Tensor bytesOf(std::string_view text) {
  Tensor tensor(DType::U8, {std::ssize(text)});
  std::ranges::copy(text, tensor.elements<char>().begin());
  return tensor;
}

Executable example() {
  Program program;
  program.dims = {{"batch", 3}};
  program.inputs = {{{"x \"1\"", DType::I64, {3, 5}}, {{0}, {1}, 8, 128, true}, 1024}};
  program.outputs = {{{"y", DType::BF16, {}}, {{}, {}, 1, 8}, 9216}};
  program.memoryBytes = 9232;
  program.launches = {{"kernel", "dense", {0, 1024, 9216}, 4, 128, 256, 30, 32}};
  program.loops = {{0, 1, 7}, {0, 1, 0, 9231}};
  program.code = std::string("co\0de", 5);
  program.cubin = "cubin";
  return {findChip("cuda:a100"),
          DType::BF16,
          {{0, bytesOf("first")}, {64, bytesOf("")}, {512, bytesOf("third")}},
          {program}};
}

std::string write(const Executable &executable) {
  std::string file;
  writeExecutable(executable, [&](std::span<const std::byte> piece) {
    file.append(reinterpret_cast<const char *>(piece.data()), piece.size());
  });
  return file;
}

std::string refusalOf(std::string_view file) {
  try {
    readExecutable(bytesOf(file), "a.weft");
  } catch (const Error &error) {
    EXPECT_EQ(error.kind, Error::Kind::BadInput);
    return error.what();
  }
  return "accepted";
}

TEST(ExecutableFile, RoundTrips) {
  Executable original = example();
  Executable read = readExecutable(bytesOf(write(original)), "a.weft");
  EXPECT_EQ(write(read), write(original));
  EXPECT_EQ(read.chip.name, "a100");
  EXPECT_EQ(read.precision, DType::BF16);
  EXPECT_EQ(read.weights[2].offset, 512);
  EXPECT_THAT(read.weights[2].bytes.elements<char>(), ElementsAreArray(std::string("third")));
  const Program &program = read.programs.at(0);
  EXPECT_EQ(program.dims.at("batch"), 3);
  EXPECT_EQ(program.inputs.at(0).layout, original.programs[0].inputs[0].layout);
  EXPECT_EQ(program.launches.at(0).sharedBytes, 256);
  EXPECT_EQ(program.loops.at(0).trips, 7);
  EXPECT_EQ(program.loops.at(1).condition, 9231);
  EXPECT_EQ(program.code, original.programs[0].code);
}

/// Two programs that serve a batch of 1 to 3, with the same weights at different offsets.
Executable bucketed() {
  Executable executable = example();
  Program &program = executable.programs[0];
  program.inputs.push_back({{"batch.size", DType::I32, {}}, {{}, {}, 1, 8}, 128});
  program.bucket = {{{"batch", {3, 2, 1}}}, {{0, 0, {3, 2, 1}}}};
  program.weights = {{256, bytesOf("shared bytes")}};
  executable.programs.push_back(Program(program));
  executable.programs[1].weights[0].offset = 384;
  return executable;
}

TEST(ExecutableFile, StoresTheSharedWeightsOfBucketsOnce) {
  std::string file = write(bucketed());
  EXPECT_EQ(file.find("shared bytes"), file.rfind("shared bytes"));
  Executable read = readExecutable(bytesOf(file), "a.weft");
  EXPECT_EQ(write(read), file);
  const Program &second = read.programs.at(1);
  EXPECT_EQ(second.weights.at(0).offset, 384);
  EXPECT_THAT(second.weights[0].bytes.elements<char>(),
              ElementsAreArray(std::string("shared bytes")));
  EXPECT_THAT(second.bucket.lengths.at("batch"), ElementsAreArray({3, 2, 1}));
  EXPECT_THAT(second.bucket.inputs.at(0).sizes, ElementsAreArray({3, 2, 1}));
}

TEST(ExecutableFile, RefusesABucketThatMisfitsItsProgram) {
  for (auto damage : std::initializer_list<void (*)(Program &)>{
           [](Program &program) { program.inputs.pop_back(); },
           [](Program &program) { program.bucket.lengths["batch"].clear(); },
           [](Program &program) { program.bucket.inputs[0].position = 1; },
           [](Program &program) { program.bucket.inputs[0].dim = 2; },
           [](Program &program) { program.bucket.inputs[0].sizes = {4, 2, 1}; },
           [](Program &program) { program.bucket.inputs[0].sizes = {3, 2}; }}) {
    Executable executable = bucketed();
    damage(executable.programs[1]);
    EXPECT_THAT(refusalOf(write(executable)), HasSubstr("a bucket's sizes do not match"));
  }
}

TEST(ExecutableFile, RefusesEveryTruncation) {
  std::string file = write(example());
  for (size_t size = 1; size < file.size(); ++size)
    ASSERT_THAT(refusalOf(file.substr(0, size)), HasSubstr("a.weft: the file is truncated"));
}

TEST(ExecutableFile, RefusesEveryChangedByte) {
  std::string file = write(example());
  for (char &byte : file) {
    byte ^= 0x10;
    ASSERT_THAT(refusalOf(file), HasSubstr("a.weft: ")) << "at " << &byte - file.data();
    byte ^= 0x10;
  }
  EXPECT_THAT(refusalOf(file + "x"), HasSubstr("corrupt"));
}

/// docs/file-formats.md has the offsets.
std::string withChecksumMended(std::string file) {
  constexpr uint32_t polynomial = 0xedb88320;
  uint32_t remainder = ~0U;
  for (uint8_t byte : file.substr(16)) {
    remainder ^= byte;
    for (int bit = 0; bit < 8; ++bit)
      remainder = (remainder >> 1) ^ (remainder & 1 ? polynomial : 0);
  }
  return file.replace(12, 4, std::bit_cast<std::array<char, 4>>(~remainder).data(), 4);
}

// An offset that moves by a word leaves a vector's elements misaligned, which only UBSan notices.
TEST(ExecutableFile, ReadsOrRefusesAHeaderWithAnyOffsetMoved) {
  const std::string file = write(example());
  ASSERT_EQ(withChecksumMended(file), file);
  for (size_t word = 32; word < file.size(); word += 4) {
    std::string moved = file;
    moved[word] += 4;
    ASSERT_THAT(refusalOf(withChecksumMended(moved)),
                testing::AnyOf("accepted", testing::StartsWith("a.weft")));
  }
}

TEST(ExecutableFile, RefusesANewerVersion) {
  std::string file = write(example());
  ++file[8];
  EXPECT_THAT(refusalOf(file), HasSubstr("use a newer Weft"));
}

TEST(ExecutableFile, RefusesNumbersOutOfRange) {
  auto refusalAfter = [](void (*change)(Executable &, Program &)) {
    Executable executable = example();
    change(executable, executable.programs[0]);
    return refusalOf(write(executable));
  };
#define EXPECT_REFUSED(change, cause)                                                              \
  EXPECT_THAT(refusalAfter([](Executable &all, Program &program) { change; }), HasSubstr(cause))
  EXPECT_REFUSED(all.programs.clear(), "no program");
  EXPECT_REFUSED(all.precision = DType::I8, "precision");
  EXPECT_REFUSED(all.weights[0].offset = 9228, "weights lie outside");
  EXPECT_REFUSED(program.memoryBytes = INT64_MAX, "does not fit its chip");
  EXPECT_REFUSED(program.outputs[0].offset += 1, "'y' lies outside");
  EXPECT_REFUSED(program.outputs[0].layout.paddedRows = INT64_MAX, "'y' lies outside");
  EXPECT_REFUSED(program.outputs[0].layout.planes = true, "layout");
  EXPECT_REFUSED(program.outputs[0].spec.type = DType{99}, "unknown element type");
  EXPECT_REFUSED(program.inputs[0].layout.colDims = {2}, "layout");
  EXPECT_REFUSED(program.inputs[0].layout.paddedCols = 4, "layout");
  EXPECT_REFUSED(program.inputs[0].spec.shape[0] = -3, "layout");
  EXPECT_REFUSED(program.launches[0].buffers[0] = -1, "a buffer of 'kernel' lies outside");
  EXPECT_REFUSED(program.launches[0].grid = 0, "impossible size");
  EXPECT_REFUSED(program.launches[0].inputCount = 99, "impossible size");
  EXPECT_REFUSED(program.launches[0].bufferBytes.resize(99), "impossible size");
  EXPECT_REFUSED(program.launches[0].bufferBytes.assign(program.launches[0].buffers.size(), -1),
                 "a buffer of 'kernel' lies outside");
  EXPECT_REFUSED(program.loops[0].begin = -1, "loops do not nest");
  EXPECT_REFUSED(program.loops[0].end = 2, "loops do not nest");
  EXPECT_REFUSED(program.loops[1].end = 0, "loops do not nest");
  EXPECT_REFUSED((program.launches.resize(2), program.loops[1].end = 2), "loops do not nest");
  EXPECT_REFUSED(program.loops[0].trips = -1, "negative number of trips");
  EXPECT_REFUSED(program.loops[1].condition += 1, "condition lies outside");
#undef EXPECT_REFUSED
}

} // namespace
} // namespace weft
