// What the runtime needs from a machine that runs programs.
#pragma once

#include "runtime/Counters.h"
#include "runtime/CycleCauses.h"
#include "runtime/UnitCycles.h"
#include "target/Executable.h"

#include <functional>
#include <optional>

namespace weft {

/// What all runs of one launch cost on the emulated chip.
struct LaunchCost {
  int64_t cycles = 0;
  int64_t hbmBytes = 0;
  /// What the MXUs executed, padding included.
  int64_t mxuFlops = 0;
  int64_t runs = 0;
  /// Each core's counts add up to `cycles`. A full run keeps them only while it traces.
  std::vector<CyclesByCause> cores;
  /// The MXUs' cycles are kept when `cores` is.
  UnitCycles units;
  /// What moved between CMEM and VMEM.
  int64_t cmemBytes = 0;

  /// Leaves `runs` as it is.
  void add(const LaunchCost &cost, int64_t times);
};

/// Adds each core's counts, `times` over.
void addCycles(std::vector<CyclesByCause> &total, std::span<const CyclesByCause> cores,
               int64_t times);

struct RunStats {
  /// Systolic only: one entry for each of the program's launches. They add up to the whole run.
  std::vector<LaunchCost> launches;
  /// Only from a real GPU.
  std::optional<double> measuredSeconds;
  /// If one was asked for, the timeline as JSON.
  std::string trace;
  /// If they were asked for.
  CountersByKernel counters;
};

/// One program loaded on a machine, with an arena of Program::memoryBytes.
class Device {
public:
  virtual ~Device() = default;

  /// The machine in words, such as "the emulated v4".
  virtual std::string describe() const = 0;

  /// `fill` writes the range. What it skips is unspecified.
  virtual void upload(int64_t offset, int64_t bytes,
                      const std::function<void(std::span<std::byte>)> &fill) = 0;
  virtual void download(int64_t offset, int64_t bytes,
                        const std::function<void(std::span<const std::byte>)> &read) = 0;

  /// Throws a fault if the program traps.
  virtual RunStats run() = 0;

  /// The measured mean of `count` runs back to back, which only a real GPU has.
  virtual std::optional<double> timeRuns(int64_t count) { return std::nullopt; }

protected:
  /// Reads a loop's condition.
  bool isTrue(int64_t offset) {
    bool value = false;
    download(offset, 1, [&](std::span<const std::byte> byte) { value = byte[0] != std::byte{0}; });
    return value;
  }
};

/// `chip` and `program` must outlive the device.
std::unique_ptr<Device> openEmulator(const Chip &chip, const Program &program, bool traces = false);

/// A GPU through the driver if there is one, and otherwise the PTX interpreter, which alone
/// `counts`.
std::unique_ptr<Device> openCuda(const Chip &chip, const Program &program, bool counts = false);

/// The emulator's timing alone, which needs no memory and no data. A loop that has a condition
/// makes one trip.
RunStats timeOnEmulator(const Chip &chip, const Program &program, bool traces = false);

/// The same, for a picture of when each unit worked, in so many `parts`.
Timeline outlineOnEmulator(const Chip &chip, const Program &program, size_t parts);

} // namespace weft
