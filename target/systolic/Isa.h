// What encoder, assembler, scheduler and emulator know about each instruction.
#pragma once

#include "target/systolic/SystolicChip.h"

#include <optional>
#include <span>

namespace weft::vliw {

/// The version of both the binary and the assembly format.
constexpr int formatVersion = 1;
constexpr int maxOperands = 7;
constexpr int maxCallDepth = 16;

enum class Opcode : uint8_t {
#define OP(name, ...) name,
#include "target/systolic/Isa.def"
};

enum class OperandKind : uint8_t {
  /// A register that is written. It is always the first operand.
  ScalarOut,
  VectorOut,
  /// A scalar register or a 64-bit immediate.
  ScalarIn,
  /// A vector register, or a 32-bit immediate that stands in every word.
  VectorIn,
  Immediate,
  /// The number of a unit.
  Mxu,
  Xlu,
  /// The index of a bundle.
  Label
};

/// State other than registers, as bits. The last four exist once in each MXU or XLU.
enum Resource : uint8_t {
  Vmem = 1 << 0,
  Smem = 1 << 1,
  DmaFlags = 1 << 2,
  StagedWeights = 1 << 3,
  LiveWeights = 1 << 4,
  /// The two ends of a unit's result queue.
  QueueTail = 1 << 5,
  QueueHead = 1 << 6,
};

constexpr uint8_t perUnitResources = StagedWeights | LiveWeights | QueueTail | QueueHead;

/// Two instructions keep their order if one writes a resource that the other reads or writes.
/// Beyond that, a pop follows the send whose result it takes, and a send the pop that makes room.
struct Effects {
  uint8_t reads = 0, writes = 0;
  /// Leaves the bundle or meets the other cores, so it comes last in its bundle.
  bool endsBundle = false;
  /// The registers that it adds to its unit's queue. It holds the port for that many intervals.
  uint8_t results = 0;
  /// For a transpose, the 8-row tiles that it adds to the block. The send that completes the
  /// block adds a result for each of the block's sends.
  uint8_t transposedTiles = 0;
};

struct OpInfo {
  Opcode opcode;
  std::string_view mnemonic;
  Slot slot;
  TimingClass timing;
  std::span<const OperandKind> operands;
  Effects effects;
};

std::span<const OpInfo> allOps();
const OpInfo &infoOf(Opcode opcode);
std::optional<Opcode> findOpcode(std::string_view mnemonic);

/// An instruction's timing on one chip and one unit.
struct IssueCost {
  /// Cycles from issue until its result, or the first of its results, can be used.
  int64_t latency;
  /// The pipeline that it enters, below `portCount`. At most `width` instructions of a bundle may
  /// enter it, and then no other for `interval` cycles.
  int64_t port, width, interval;
};

/// `unit` is the MXU or XLU that the instruction names, or 0.
IssueCost issueCost(const SystolicChip &chip, Opcode opcode, int64_t unit);

/// How many such sends make one transpose, or one multiply on an MXU wider than a register. The
/// last queues the results of all.
inline int64_t sendsPerGroup(const SystolicChip &chip, Opcode opcode) {
  const OpInfo &info = infoOf(opcode);
  if (info.effects.transposedTiles > 0)
    return chip.lanes / (info.effects.transposedTiles * chip.sublanes);
  return info.timing == TimingClass::MxuMultiply ? chip.mxuSpan() : 1;
}

int64_t portCount(const SystolicChip &chip);

} // namespace weft::vliw
