// Runs one launch of any compiler's PTX on the interpreter, and prints its counters.
#include "runtime/files/Files.h"
#include "runtime/ptx/Interpreter.h"
#include "target/Error.h"

#include <nlohmann/json.hpp>

#include <iostream>

namespace weft {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorMap, offset, elementBytes, extents, strides, box,
                                   swizzleBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, kernel, buffers, grid, threads, sharedBytes, tensorMaps)

namespace {

constexpr int64_t sharedBytesPerBlock = 227 << 10;

void run(const std::string &ptxPath, const std::string &arenaPath) {
  auto launch = nlohmann::json::parse(std::cin).get<Launch>();
  Tensor text = readFile(ptxPath), before = readFile(arenaPath);
  std::vector<std::byte> arena(before.bytes().begin(), before.bytes().end());
  ptx::Interpreter interpreter(
      {reinterpret_cast<const char *>(text.bytes().data()), text.bytes().size()});
  interpreter.check(launch, sharedBytesPerBlock, std::ssize(arena));
  CountersByKernel counters = {{launch.kernel, {}}};
  interpreter.run(launch, arena, &counters.front().second);
  writeFile(arenaPath, [&](const ByteSink &sink) { sink(arena); });
  fmt::print("{}", formatCounters(counters));
}

int fail(Error::Kind kind, std::string_view message) {
  fmt::print(stderr, "error: {}\n", message);
  return static_cast<int>(kind);
}

} // namespace
} // namespace weft

int main(int argc, char **argv) {
  using namespace weft;
  if (argc != 3)
    return fail(Error::Kind::BadUsage, "give two files: weft-ptx PTX ARENA < LAUNCH.json");
  try {
    run(argv[1], argv[2]);
    return 0;
  } catch (const Error &error) {
    return fail(error.kind, error.what());
  } catch (const nlohmann::json::exception &error) {
    return fail(Error::Kind::BadInput, fmt::format("the launch: {}", error.what()));
  }
}
