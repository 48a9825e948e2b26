// Puts a straight run of instructions into cycles.
#pragma once

#include "codegen/systolic/machine/Dependences.h"

namespace weft::systolic {

/// Visits each straight run of instructions that are in no bundle yet, in program order. `visit`
/// may reorder the run, or move it into bundles.
void forEachRun(Block &block, function_ref<void(MutableArrayRef<InstructionOp>)> visit);

/// Rations registers. Each vector has an entry for each instruction of the run.
struct RegisterBudget {
  int64_t free = 0;
  /// What an instruction needs before it issues, and what it then gives back.
  std::vector<int64_t> taken, returned;
  /// The values that it reads which several strands share, and how many reads each has in all.
  std::vector<SmallVector<int64_t, 2>> sharedReads;
  DenseMap<int64_t, int64_t> readsLeft;
};

/// The positions in `run` of each bundle's instructions, longest path first. Idle cycles are left
/// to the interlocks. The budget is exceeded only when nothing else could go on.
std::vector<SmallVector<int64_t>> listSchedule(const SystolicChip &chip,
                                               MutableArrayRef<InstructionOp> run,
                                               const DependenceGraph &graph,
                                               RegisterBudget *budget = nullptr);

} // namespace weft::systolic
