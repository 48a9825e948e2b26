#include "codegen/systolic/machine/ListSchedule.h"

#include <set>

namespace weft::systolic {
namespace {

/// Which slots and ports are taken in the current cycle.
class Reservations {
public:
  explicit Reservations(const SystolicChip &chip) : chip(chip) {}

  /// Takes what the instruction needs, if that is free.
  bool take(const vliw::Instruction &instruction) {
    Slot slot = vliw::infoOf(instruction.opcode).slot;
    int64_t &inSlot = slots[static_cast<int>(slot)];
    if (inSlot >= chip.slots(slot))
      return false;
    vliw::IssueCost cost = vliw::issueCost(chip, instruction.opcode, instruction.unit());
    Port &port = ports[cost.port];
    if (port.entered == cycle ? port.count >= cost.width : port.freeAt > cycle)
      return false;
    port = {cycle, port.entered == cycle ? port.count + 1 : 1, cycle + cost.interval};
    ++inSlot;
    return true;
  }

  int64_t now() const { return cycle; }

  void nextCycle() {
    ++cycle;
    slots = {};
  }

private:
  struct Port {
    int64_t entered = -1, count = 0, freeAt = 0;
  };

  const SystolicChip &chip;
  int64_t cycle = 0;
  std::array<int64_t, slotNames.size()> slots{};
  DenseMap<int64_t, Port> ports;
};

void spend(RegisterBudget &budget, int64_t instruction) {
  budget.free += budget.returned[instruction] - budget.taken[instruction];
  for (int64_t shared : budget.sharedReads[instruction])
    budget.free += --budget.readsLeft[shared] == 0;
}

} // namespace

void forEachRun(Block &block, function_ref<void(MutableArrayRef<InstructionOp>)> visit) {
  SmallVector<InstructionOp> run;
  auto finishRun = [&] {
    if (!run.empty())
      visit(run);
    run.clear();
  };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    auto instruction = dyn_cast<InstructionOp>(op);
    if (instruction)
      run.push_back(instruction);
    if (!instruction || vliw::infoOf(instruction.getInstruction().opcode).effects.endsBundle)
      finishRun();
    if (auto loop = dyn_cast<LoopOp>(op))
      forEachRun(*loop.getBody(), visit);
  }
  finishRun();
}

std::vector<SmallVector<int64_t>> listSchedule(const SystolicChip &chip,
                                               MutableArrayRef<InstructionOp> run,
                                               const DependenceGraph &graph,
                                               RegisterBudget *budget) {
  struct Node {
    int64_t longestPath = 0, waitingFor = 0, earliest = 0;
  };
  std::vector<Node> nodes(run.size());
  for (int64_t i = std::ssize(run) - 1; i >= 0; --i)
    for (auto [later, cycles] : graph[i]) {
      nodes[i].longestPath = std::max(nodes[i].longestPath, cycles + nodes[later].longestPath);
      ++nodes[later].waitingFor;
    }

  // An instruction sorts after all that it waits for, so one sweep a cycle meets those it frees.
  std::set<std::pair<int64_t, int64_t>> ready;
  for (auto [i, node] : llvm::enumerate(nodes))
    if (node.waitingFor == 0)
      ready.emplace(-node.longestPath, i);

  std::vector<SmallVector<int64_t>> bundles;
  int64_t overdrawing = -1;
  for (Reservations reservations(chip); !ready.empty(); reservations.nextCycle()) {
    SmallVector<int64_t> bundle;
    // Once one instruction lacks registers, none that is less urgent may take any.
    bool isShort = false, goesOn = false;
    for (auto candidate = ready.begin(); candidate != ready.end();) {
      int64_t i = candidate->second;
      bool isDue = nodes[i].earliest <= reservations.now();
      if (budget && budget->taken[i] > 0 && i != overdrawing &&
          (isShort || budget->taken[i] > budget->free)) {
        isShort |= isDue;
        ++candidate;
        continue;
      }
      goesOn = true;
      if (!isDue || !reservations.take(run[i].getInstruction())) {
        ++candidate;
        continue;
      }
      bundle.push_back(i);
      if (budget)
        spend(*budget, i);
      for (auto [later, cycles] : graph[i]) {
        nodes[later].earliest = std::max(nodes[later].earliest, reservations.now() + cycles);
        if (--nodes[later].waitingFor == 0)
          ready.emplace(-nodes[later].longestPath, later);
      }
      candidate = ready.erase(candidate);
    }
    if (!goesOn)
      overdrawing = std::ranges::min(llvm::make_second_range(ready));
    // Program order puts readers before writers, and a branch last.
    llvm::sort(bundle);
    if (!bundle.empty())
      bundles.push_back(std::move(bundle));
  }
  return bundles;
}

} // namespace weft::systolic
