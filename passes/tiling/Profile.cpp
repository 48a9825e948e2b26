#include "passes/tiling/Profile.h"

#include "ir/graph/Constants.h"
#include "passes/Approximation.h"
#include "passes/LiveWords.h"

#include "mlir/IR/TypeUtilities.h"

namespace weft {
namespace {

using namespace graph;

/// About how many elementwise ops `node` is after `expand-math`.
int64_t primitivesIn(const Node &node) {
  if (node.kind != Node::Compute)
    return 0;
  bool isRough = allowsApproximation(node.op);
  return TypeSwitch<Operation *, int64_t>(node.op)
      .Case([&](math::ExpOp) { return isRough ? 2 : 11; })
      .Case<math::ErfOp, math::ErfcOp>([&](auto) { return isRough ? 17 : 36; })
      .Case<math::AbsFOp, math::RsqrtOp, math::FloorOp, math::CeilOp>([](auto) { return 1; })
      .Default([](Operation *op) { return isa<math::MathDialect>(op->getDialect()) ? 12 : 1; });
}

AccessProfile describeAccess(const Schedule &schedule, const ElementProgram &program,
                             const ElementAccess &access, bool isStore) {
  AccessProfile profile{byteWidth(dtypeOf(getElementTypeOrSelf(access.tensor))), isStore};
  std::set<Var> loops = program.loopsOf(access.address);
  auto rowLoops = schedule.rowLoopsOf(access.address);
  for (Axis axis : {Rows, Cols, K, Head}) {
    profile.spans[axis] = schedule.spans(loops, axis);
    int64_t stride = axis == Rows ? rowLoops.back().second : schedule.stride(access.address, axis);
    if (stride == 1)
      profile.contiguous = axis;
    else if (profile.spans[axis])
      profile.pitch = stride;
  }
  profile.rowRun = rowLoops.back().first;
  profile.isIntermediate = program.intermediates.contains(access.tensor);
  auto type = cast<RankedTensorType>(access.tensor.getType());
  profile.tensorElements = cast<LayoutAttr>(type.getEncoding()).toLayout().storedElements();
  profile.irregular = !program.space.isLinear(access.address);
  profile.alignment = access.address.constant;
  for (auto [loop, stride] : access.address.terms)
    if ((schedule.extents.contains(loop) || schedule.axisOf(loop)) &&
        !(profile.contiguous && schedule.axisOf(loop) == profile.contiguous))
      profile.alignment = std::gcd(profile.alignment, stride);
  return profile;
}

int64_t liveWords(const Schedule &schedule, const ElementProgram &program) {
  LiveWords<const Node *> live;
  auto use = [&](const Node *node) {
    if (schedule.spans(node->loops, Cols))
      live.use(node, node->type);
  };
  for (const Store &store : program.stores)
    use(store.value);
  for (const Node &node : llvm::reverse(program.nodes)) {
    live.define(&node);
    llvm::for_each(node.operands, use);
  }
  return live.peak();
}

} // namespace

void completeProfile(Schedule &schedule, const ElementProgram &program) {
  KernelProfile &profile = schedule.profile;
  profile.extents = {1, 1, program.contraction ? 1 : 0};
  for (auto [loop, extent] : schedule.extents) {
    std::optional<Axis> axis = schedule.axisOf(loop);
    bool isReduced = program.space[loop].kind == IndexSpace::Variable::Reduced;
    if (!axis) {
      (isReduced ? profile.serialSteps : profile.parallelSteps) *= extent;
      continue;
    }
    (*axis == Head ? profile.attention->head : profile.extents[*axis]) =
        extent * (*axis == Rows ? profile.rowGroup : 1);
    if (*axis < K)
      profile.reduced[*axis] = isReduced;
  }

  SmallVector<const Node *, 3> operands = program.operandLoads();
  if (program.contraction)
    profile.operandType = dtypeOf(program.operands().front()->type);
  for (auto [operand, load] : llvm::enumerate(operands)) {
    AccessProfile &access =
        profile.accesses.emplace_back(describeAccess(schedule, program, load->access, false));
    access.isCast = load != program.operands()[operand];
    for (Axis axis : schedule.operandAxes(operand)) {
      access.spans[axis] = true;
      // Lines that repeat or run backwards are no matrix that a copy engine can be given.
      auto advances = [&](Var loop) { return load->access.address.coefficient(loop) > 0; };
      if ((schedule.axes[axis] && !advances(*schedule.axes[axis])) ||
          (axis == Rows && !llvm::all_of(llvm::make_first_range(schedule.innerRows), advances)))
        access.alignment = 1;
    }
  }
  for (const Node &node : program.nodes) {
    if (node.kind == Node::Load && !llvm::is_contained(operands, &node))
      profile.accesses.push_back(describeAccess(schedule, program, node.access, false));
    int64_t ops = primitivesIn(node);
    profile.elementwiseOps += ops;
    if (profile.attention && program.variesWithReduced(node.loops))
      profile.attention->scoreOps += ops;
    profile.reductions += node.kind == Node::Reduce;
  }
  for (const Store &store : program.stores)
    profile.accesses.push_back(describeAccess(schedule, program, store.access, true));
  profile.modelBytes = program.modelBytes;
  profile.liveWords = liveWords(schedule, program);
}

} // namespace weft
