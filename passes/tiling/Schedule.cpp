#include "passes/tiling/Schedule.h"

#include "ir/graph/Constants.h"
#include "passes/Approximation.h"
#include "passes/LiveWords.h"
#include "passes/tiling/CausalMask.h"

#include "mlir/IR/TypeUtilities.h"

namespace weft {

using namespace graph;
using Variable = IndexSpace::Variable;

std::optional<Axis> Schedule::axisOf(Var loop) const {
  for (Axis axis : {Rows, Cols, Depth, Head})
    if (axes[axis] == loop)
      return axis;
  if (llvm::is_contained(llvm::make_first_range(innerRows), loop))
    return Rows;
  return std::nullopt;
}

SmallVector<std::pair<int64_t, int64_t>, 3> Schedule::rowLoopsOf(const IndexExpr &address) const {
  SmallVector<std::pair<int64_t, int64_t>, 3> loops = {{0, stride(address, Rows)}};
  for (auto [loop, count] : innerRows) {
    int64_t step = address.coefficient(loop);
    if (loops.back().second == step * count)
      loops.back() = {loops.back().first * count, step};
    else
      loops.emplace_back(count, step);
  }
  return loops;
}

TileAxes Schedule::operandAxes(unsigned operand) const {
  if (profile.attention)
    return std::array<TileAxes, 3>{{{Rows, Head}, {Head, Depth}, {Depth, Cols}}}[operand];
  return (operand == 1) == swapsOperands ? TileAxes{Rows, Depth} : TileAxes{Depth, Cols};
}

namespace {

/// Rows shorter than this are worth joining even if that leaves a kernel with a single row.
constexpr int64_t shortRow = 32;

/// About how many elementwise ops `node` is after `expand-math`.
int64_t primitivesIn(const Node &node) {
  if (node.kind != Node::Compute)
    return 0;
  bool isRough = allowsApproximation(node.op);
  return TypeSwitch<Operation *, int64_t>(node.op)
      .Case([&](math::ExpOp) { return isRough ? 2 : 11; })
      .Case<math::ErfOp, math::ErfcOp>([&](auto) { return isRough ? 14 : 36; })
      .Case<math::AbsFOp, math::RsqrtOp, math::FloorOp, math::CeilOp>([](auto) { return 1; })
      .Default([](Operation *op) { return isa<math::MathDialect>(op->getDialect()) ? 12 : 1; });
}

bool isIntermediate(Value tensor) {
  Operation *maker = tensor.getDefiningOp();
  return isa<FusionOp, LoopOp>(maker ? maker : tensor.getParentBlock()->getParentOp()) &&
         llvm::none_of(tensor.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

class Scheduler {
public:
  explicit Scheduler(const ElementProgram &program)
      : program(program), accesses(program.accesses()) {
    for (Variable::Kind kind : {Variable::Parallel, Variable::Summed, Variable::Head})
      for (Var loop : program.space.variablesOf(kind))
        schedule.extents[loop] = program.space[loop].extent;
    mergeLoops();
    if (program.product)
      chooseAttentionAxes();
    else if (program.contraction)
      chooseContractionAxes();
    else
      chooseAxes();
  }

  /// With rows along one loop and then, if they may be nested, over more and more loops. The
  /// plainest comes first.
  SmallVector<Schedule, 3> schedules(bool nestsRows) {
    constexpr int64_t mostLoops = 3, mostInnerRows = 4096;
    Schedule plain = schedule;
    describe();
    SmallVector<Schedule, 3> all = {schedule};
    SmallVector<Var> loops = nestsRows ? nestableLoops() : SmallVector<Var>();
    for (size_t count = 2; count <= std::min<size_t>(loops.size(), mostLoops); ++count) {
      schedule = plain;
      schedule.axes[Rows] = loops[count - 1];
      for (Var loop : llvm::reverse(ArrayRef(loops).take_front(count - 1))) {
        schedule.innerRows.emplace_back(loop, schedule.extents.extract(loop).mapped());
        schedule.profile.rowGroup *= schedule.innerRows.back().second;
      }
      if (schedule.profile.rowGroup > mostInnerRows)
        break;
      describe();
      all.push_back(schedule);
    }
    // A contraction's blocks may keep either operand while they walk along the other.
    for (size_t next = 0, count = all.size(); next < count && program.operands().size() == 2;
         ++next)
      all.emplace_back(Schedule(all[next])).profile.fastest = Rows;
    return all;
  }

private:
  /// The loops that the rows could run over, in the order of the result's memory.
  SmallVector<Var> nestableLoops() const {
    std::set<Var> barred;
    for (const Node &node : program.nodes)
      barred.merge(program.loopsOf(node.position));
    for (const Access *access : accesses)
      if (!program.space.isLinear(access->address))
        barred.merge(program.loopsOf(access->address));
    for (auto [operand, node] : llvm::enumerate(program.operands()))
      if (schedule.operandAxes(operand)[0] != Rows)
        barred.insert(node->loops.begin(), node->loops.end());
    std::optional<Var> rows = schedule.axes[Rows];
    if (program.isScatter || !rows || isSummed(*rows) || barred.contains(*rows))
      return {};

    SmallVector<Var> loops;
    for (Var loop : llvm::make_first_range(schedule.extents))
      if (program.space[loop].kind == Variable::Parallel && !barred.contains(loop) &&
          schedule.axisOf(loop).value_or(Rows) == Rows)
        loops.push_back(loop);
    const IndexExpr &result = program.stores.front().access.address;
    std::ranges::sort(loops, {},
                      [&](Var loop) { return std::pair(result.coefficient(loop), loop); });
    return loops;
  }

  bool isSummed(Var loop) const { return program.space[loop].kind == Variable::Summed; }

  SmallVector<const IndexExpr *> expressions() const {
    SmallVector<const IndexExpr *> all;
    for (const Access *access : accesses)
      all.push_back(&access->address);
    for (const Node &node : program.nodes)
      all.push_back(&node.position);
    for (size_t count = all.size(), next = 0; next < count; ++next)
      for (Var var : program.space.variablesIn(*all[next]))
        all.push_back(&program.space[var].numerator);
    return all;
  }

  void mergeLoops() {
    SmallVector<const IndexExpr *> all = expressions();
    auto mergeOnePair = [&] {
      for (auto [outer, outerExtent] : schedule.extents) {
        for (auto &[inner, extent] : schedule.extents) {
          bool leavesOneRow = !program.contraction && schedule.extents.size() == 2;
          if (outer == inner || program.space[outer].kind != program.space[inner].kind ||
              (leavesOneRow && extent >= shortRow) || llvm::any_of(all, [&](const IndexExpr *expr) {
                return expr->coefficient(outer) != expr->coefficient(inner) * extent;
              }))
            continue;
          extent *= outerExtent;
          schedule.extents.erase(outer);
          return true;
        }
      }
      return false;
    };
    while (mergeOnePair()) {
    }
  }

  /// How many elements `among` reads or writes contiguously along `loop`.
  int64_t contiguousElements(Var loop, ArrayRef<const Access *> among) const {
    int64_t total = 0;
    for (const Access *access : among) {
      if (access->address.coefficient(loop) != 1)
        continue;
      int64_t elements = 1;
      for (Var other : program.loopsOf(access->address))
        elements *= program.space[other].extent;
      total += elements;
    }
    return total;
  }

  /// The free loop along which most of `among` is contiguous, and after that the longest.
  std::optional<Var> bestLoop(ArrayRef<const Access *> among, function_ref<bool(Var)> suits) const {
    std::optional<Var> best;
    std::pair<int64_t, int64_t> bestScore;
    for (auto [loop, extent] : schedule.extents) {
      std::pair score{contiguousElements(loop, among), extent};
      if (suits(loop) && !schedule.axisOf(loop) && score >= bestScore) {
        best = loop;
        bestScore = score;
      }
    }
    return best;
  }

  void chooseAxes() {
    // Only whole-kernel traffic counts: a row's one statistic must not decide the rows.
    SmallVector<const Access *> large = llvm::filter_to_vector(accesses, [&](const Access *access) {
      std::set<Var> loops = program.loopsOf(access->address);
      return llvm::all_of(schedule.extents, [&](auto loop) { return loops.contains(loop.first); });
    });
    auto suits = [&](Var loop) { return !program.isScatter || !isSummed(loop); };
    schedule.axes[Cols] = bestLoop(large.empty() ? accesses : large, suits);
    schedule.axes[Rows] = bestLoop(large, suits);
  }

  void chooseContractionAxes() {
    SmallVector<const Node *, 3> loads = program.operandLoads();
    std::array operands{&loads[0]->access, &loads[1]->access};
    auto belongsTo = [&](unsigned operand, Var loop) {
      return !isSummed(loop) && operands[operand]->address.coefficient(loop) != 0 &&
             operands[1 - operand]->address.coefficient(loop) == 0;
    };
    // The columns run along the result's rows in memory, whichever operand they come from.
    const Access *result = &program.stores.front().access;
    schedule.swapsOperands = llvm::any_of(schedule.extents, [&](auto loop) {
      return belongsTo(0, loop.first) && result->address.coefficient(loop.first) == 1;
    });
    unsigned left = schedule.swapsOperands ? 1 : 0, right = 1 - left;
    schedule.axes[Cols] =
        bestLoop({result, operands[right]}, [&](Var loop) { return belongsTo(right, loop); });
    schedule.axes[Rows] = bestLoop(operands[left], [&](Var loop) { return belongsTo(left, loop); });
    schedule.axes[Depth] = bestLoop(operands, [&](Var loop) { return isSummed(loop); });
  }

  void chooseAttentionAxes() {
    SmallVector<const Node *, 3> loads = program.operandLoads();
    const Node *scores = program.contraction->operands.front(), *keys = loads[1],
               *values = loads[2];
    auto isA = [&](Variable::Kind kind, Var loop) { return program.space[loop].kind == kind; };
    schedule.axes[Head] = bestLoop({}, [&](Var loop) { return isA(Variable::Head, loop); });
    schedule.axes[Depth] = bestLoop({}, [&](Var loop) { return isA(Variable::Summed, loop); });
    schedule.axes[Cols] = bestLoop(&values->access, [&](Var loop) {
      return isA(Variable::Parallel, loop) && !scores->loops.contains(loop);
    });
    schedule.axes[Rows] = bestLoop({}, [&](Var loop) {
      return isA(Variable::Parallel, loop) && !keys->loops.contains(loop) &&
             !values->loops.contains(loop);
    });
    schedule.profile.attention = {1};
    if (schedule.axes[Depth] && llvm::count_if(llvm::make_first_range(schedule.extents),
                                               [&](Var loop) { return isSummed(loop); }) == 1)
      schedule.lastVisibleKey = lastVisibleKey(program, *schedule.axes[Depth]);
    schedule.profile.attention->isCausal = schedule.lastVisibleKey.has_value();
  }

  AccessProfile describe(const Access &access, bool isStore) const {
    AccessProfile profile{byteWidth(dtypeOf(getElementTypeOrSelf(access.tensor))), isStore};
    std::set<Var> loops = program.loopsOf(access.address);
    auto rowLoops = schedule.rowLoopsOf(access.address);
    for (Axis axis : {Rows, Cols, Depth, Head}) {
      profile.spans[axis] = schedule.spans(loops, axis);
      int64_t stride =
          axis == Rows ? rowLoops.back().second : schedule.stride(access.address, axis);
      if (stride == 1)
        profile.contiguous = axis;
      else if (profile.spans[axis])
        profile.pitch = stride;
    }
    profile.rowRun = rowLoops.back().first;
    profile.isIntermediate = isIntermediate(access.tensor);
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

  void describe() {
    KernelProfile &profile = schedule.profile;
    profile.extents = {1, 1, program.contraction ? 1 : 0};
    for (auto [loop, extent] : schedule.extents) {
      std::optional<Axis> axis = schedule.axisOf(loop);
      if (!axis) {
        (isSummed(loop) ? profile.serialSteps : profile.parallelSteps) *= extent;
        continue;
      }
      (*axis == Head ? profile.attention->head : profile.extents[*axis]) =
          extent * (*axis == Rows ? profile.rowGroup : 1);
      if (*axis < Depth)
        profile.reduced[*axis] = isSummed(loop);
    }

    SmallVector<const Node *, 3> operands = program.operandLoads();
    profile.exactContraction = program.contraction && program.operands().front()->type.isF32();
    for (auto [operand, load] : llvm::enumerate(operands)) {
      AccessProfile &access = profile.accesses.emplace_back(describe(load->access, false));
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
        profile.accesses.push_back(describe(node.access, false));
      int64_t ops = primitivesIn(node);
      profile.elementwiseOps += ops;
      if (profile.attention && program.variesWithSummed(node.loops))
        profile.attention->scoreOps += ops;
      profile.reductions += node.kind == Node::Reduce;
    }
    for (const Store &store : program.stores)
      profile.accesses.push_back(describe(store.access, true));
    profile.liveWords = liveWords();
  }

  int64_t liveWords() const {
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

  const ElementProgram &program;
  SmallVector<const Access *> accesses;
  Schedule schedule;
};

/// The product of the factors by which the sizes differ, or 1 if `wanted` is for other kernels.
double distance(BlockShape block, ArrayRef<int64_t> wanted) {
  double factor = 1;
  if (wanted.size() == (block[Depth] > 0 ? 3 : 2))
    for (auto [size, other] : llvm::zip(block, wanted))
      factor *= static_cast<double>(std::max(size, other)) / std::min(size, other);
  return factor;
}

/// Returns whether any block fits.
bool chooseBlock(Schedule &schedule, const Backend &backend, const Chip &chip,
                 ArrayRef<int64_t> wanted) {
  const KernelProfile &profile = schedule.profile;
  SmallVector<int64_t> colSizes = backend.blockSizes(chip, profile, Cols);
  SmallVector<int64_t> depths{0};
  if (profile.hasContraction())
    depths = backend.blockSizes(chip, profile, Depth);

  if (profile.attention)
    schedule.headBlock = backend.blockSizes(chip, profile, Head).front();

  bool found = false;
  for (int64_t rows : backend.blockSizes(chip, profile, Rows)) {
    for (int64_t cols : colSizes) {
      for (int64_t depth : depths) {
        BlockShape block = {rows, cols, depth};
        std::optional<double> seconds = backend.estimateSeconds(chip, profile, block);
        if (seconds &&
            (!found || std::pair(distance(block, wanted), *seconds) <
                           std::pair(distance(schedule.block, wanted), schedule.seconds))) {
          schedule.block = block;
          schedule.seconds = *seconds;
          found = true;
        }
      }
    }
  }
  return found;
}

} // namespace

std::optional<Schedule> chooseSchedule(const ElementProgram &program, const Backend &backend,
                                       const Chip &chip, ArrayRef<int64_t> wanted) {
  std::optional<Schedule> best;
  auto rank = [&](const Schedule &schedule) {
    return std::pair(distance(schedule.block, wanted), schedule.seconds);
  };
  for (Schedule &schedule : Scheduler(program).schedules(backend.nestsRows()))
    if (chooseBlock(schedule, backend, chip, wanted) && (!best || rank(schedule) < rank(*best)))
      best = schedule;
  return best;
}

} // namespace weft
