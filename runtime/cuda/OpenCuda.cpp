// Chooses between a GPU and the PTX interpreter.
#include "runtime/HostArena.h"
#include "runtime/cuda/Gpu.h"
#include "runtime/ptx/Interpreter.h"
#include "target/Loops.h"

#include <fmt/core.h>

#include <cstdlib>

namespace weft {
namespace {

class InterpretedGpu : public HostArenaDevice {
public:
  InterpretedGpu(const Chip &chip, const Program &program, std::string reason)
      : HostArenaDevice(program.memoryBytes), program(program), interpreter(program.code),
        reason(std::move(reason)) {
    for (const Launch &launch : program.launches)
      interpreter.check(launch, chip.cuda()->sharedBytesPerBlock, program.memoryBytes);
  }

  std::string describe() const override { return fmt::format("the PTX interpreter ({})", reason); }

  RunStats run() override {
    walkLaunches(
        program, [&](const Launch &launch) { interpreter.run(launch, arena); },
        [&](int64_t offset) { return isTrue(offset); });
    return {};
  }

private:
  const Program &program;
  ptx::Interpreter interpreter;
  /// Why this is not a GPU.
  std::string reason;
};

} // namespace

std::unique_ptr<Device> openCuda(const Chip &chip, const Program &program) {
  const char *chosen = std::getenv("WEFT_CUDA_DRIVER");
  std::string path = chosen && *chosen ? chosen : "libcuda.so.1";
  if (path == "none")
    return std::make_unique<InterpretedGpu>(chip, program, "WEFT_CUDA_DRIVER is none");
  try {
    return cuda::openGpu(std::make_unique<cuda::Driver>(path), chip, program);
  } catch (const cuda::Driver::Unavailable &unavailable) {
    return std::make_unique<InterpretedGpu>(chip, program, unavailable.reason);
  }
}

} // namespace weft
