#include "passes/fusion/Attention.h"

#include "ir/graph/IndexSpace.h"
#include "passes/Remarks.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace weft {
namespace {

using namespace graph;
using Variable = IndexSpace::Variable;

/// A block of queries stays on the chip with its whole head.
constexpr int64_t largestHead = 256;
constexpr size_t longestScoreChain = 24;

size_t readersOf(Value value) {
  return SmallPtrSet<Operation *, 4>(llvm::from_range, value.getUsers()).size();
}

/// A view that has each element of its source exactly once.
bool isRearrangement(Operation *op) {
  return isa<TransposeOp, ReshapeOp, BroadcastOp>(op) &&
         product(shapeOf(op->getResult(0))) == product(shapeOf(op->getOperand(0)));
}

/// The op that makes `value` in `block`, if one op alone reads it.
Operation *privateProducer(Value value, Block *block) {
  Operation *op = value.getDefiningOp();
  return op && op->getBlock() == block && readersOf(value) == 1 ? op : nullptr;
}

bool usesReduced(const IndexSpace &space, ArrayRef<IndexExpr> index) {
  return llvm::any_of(index, [&](const IndexExpr &at) {
    return llvm::any_of(at.terms,
                        [&](auto term) { return space[term.first].kind == Variable::Reduced; });
  });
}

/// Where `op` reads `operand`, over new loops for its result and its sums.
Index operandIndex(IndexSpace &space, IndexMapped op, unsigned operand) {
  Index loops = space.add(Variable::Parallel, shapeOf(op->getResult(0)));
  llvm::append_range(loops, space.add(Variable::Reduced, op.getSummedSizes()));
  return space.apply(op.getIndexMap(operand), loops);
}

/// The dimensions along which `spread` repeats a reduction of `source`, which it reads transposed
/// by `order`.
std::optional<SmallVector<int64_t>>
spreadReduction(Value spread, Value source, ArrayRef<int64_t> order, arith::AtomicRMWKind kind) {
  IndexSpace space;
  Index whole = space.add(Variable::Parallel, shapeOf(spread)), index = whole;
  Block *block = source.getParentBlock();
  Operation *op = privateProducer(spread, block);
  for (; isa_and_present<BroadcastOp, ReshapeOp>(op);
       op = privateProducer(op->getOperand(0), block))
    index = space.apply(cast<IndexMapped>(op).getIndexMap(0), index);
  auto reduce = dyn_cast_if_present<ReduceOp>(op);
  if (!reduce || reduce.getKind() != kind || reduce.getSource() != source)
    return std::nullopt;
  Index kept;
  SmallVector<int64_t> dims;
  for (auto [own, dim] : llvm::enumerate(invertPermutationVector(order)))
    if (llvm::is_contained(reduce.getDims(), static_cast<int64_t>(own)))
      dims.push_back(dim);
    else
      kept.push_back(whole[dim]);
  llvm::sort(dims);
  return kept == index ? std::optional(dims) : std::nullopt;
}

struct Softmax {
  /// The scores as the maximum reads them, and the transpose of them that the rest reads, if any.
  Value scores;
  TransposeOp transpose;
  SmallVector<int64_t> dims;
};

/// exp(x - max(x)) / sum(exp(x - max(x)))
std::optional<Softmax> matchSoftmax(Operation *op) {
  auto divide = dyn_cast_if_present<arith::DivFOp>(op);
  auto exp = divide ? divide.getLhs().getDefiningOp<math::ExpOp>() : nullptr;
  if (!exp || exp->hasAttr(accurateAttr) || readersOf(exp) != 2)
    return std::nullopt;
  Block *block = op->getBlock();
  auto shift = dyn_cast_if_present<arith::SubFOp>(privateProducer(exp.getOperand(), block));
  if (!shift)
    return std::nullopt;
  // Under vmap, JAX moves the mapped dimension only after it has taken the maximum.
  auto transpose = dyn_cast_if_present<TransposeOp>(privateProducer(shift.getLhs(), block));
  Value scores = transpose ? transpose.getSource() : shift.getLhs();
  auto same = llvm::to_vector(llvm::seq<int64_t>(shapeOf(scores).size()));
  auto summed = spreadReduction(divide.getRhs(), exp, same, arith::AtomicRMWKind::addf);
  if (!summed || readersOf(scores) != 2 ||
      summed != spreadReduction(shift.getRhs(), scores,
                                transpose ? transpose.getOrder() : ArrayRef(same),
                                arith::AtomicRMWKind::maximumf))
    return std::nullopt;
  return Softmax{scores, transpose, *summed};
}

/// Whether `op`, read at `index`, multiplies queries that stay put by keys that stream past.
bool multipliesQueriesAndKeys(MatmulOp op, Type factors, IndexSpace &space, Index index) {
  SmallVector<int64_t> head = op.getSummedSizes();
  if (getElementTypeOrSelf(op.getLhs()) != factors || head.size() != 1 ||
      head.front() > largestHead)
    return false;
  index.emplace_back();
  return usesReduced(space, space.apply(op.getIndexMap(0), index)) !=
         usesReduced(space, space.apply(op.getIndexMap(1), index));
}

/// Extends `chain` from `op`, read at `index`, to the matmul of queries and keys, which are
/// `factors`.
bool findScores(Operation *op, Type factors, IndexSpace &space, const Index &index,
                SmallVectorImpl<Operation *> &chain) {
  if (!op || chain.size() == longestScoreChain || !space.isLinear(index))
    return false;
  chain.push_back(op);
  auto follow = [&](Value operand, const Index &at) {
    return findScores(privateProducer(operand, op->getBlock()), factors, space, at, chain);
  };
  bool found = false;
  if (auto matmul = dyn_cast<MatmulOp>(op))
    found = multipliesQueriesAndKeys(matmul, factors, space, index);
  else if (isRearrangement(op))
    found = follow(op->getOperand(0), space.apply(cast<IndexMapped>(op).getIndexMap(0), index));
  else if (isElementwise(op))
    found = llvm::any_of(op->getOperands(), [&](Value operand) { return follow(operand, index); });
  if (!found)
    chain.pop_back();
  return found;
}

/// The x of `select(x != x, 0, x)`, if nothing else reads it. PyTorch's exporter adds this guard.
Value guardedAgainstNan(Operation *op) {
  using enum arith::CmpFPredicate;
  auto select = dyn_cast_if_present<arith::SelectOp>(op);
  if (!select || !matchPattern(select.getTrueValue(), m_AnyZeroFloat()))
    return {};
  Value kept = select.getFalseValue();
  auto test =
      dyn_cast_if_present<arith::CmpFOp>(privateProducer(select.getCondition(), op->getBlock()));
  return test && llvm::is_contained({UNE, UNO}, test.getPredicate()) && test.getLhs() == kept &&
                 test.getRhs() == kept && readersOf(kept) == 2 &&
                 kept.getParentBlock() == op->getBlock()
             ? kept
             : Value();
}

/// Tries the matmul's operand `side` as the probabilities.
bool rewrite(MatmulOp matmul, unsigned side) {
  IndexSpace space;
  Index index = operandIndex(space, matmul, side);
  SmallVector<Operation *> views;
  Block *block = matmul->getBlock();
  Operation *op = privateProducer(matmul.getOperand(side), block);
  // One NaN makes all of a softmax's row NaN, so a guard acts on whole rows.
  bool isGuarded = false;
  while (op) {
    if (Value guarded = guardedAgainstNan(op)) {
      isGuarded = true;
      op = guarded.getDefiningOp();
      continue;
    }
    if (isRearrangement(op)) {
      index = space.apply(cast<IndexMapped>(op).getIndexMap(0), index);
      views.push_back(op);
    } else if (!isa<arith::TruncFOp>(op)) {
      break;
    }
    op = privateProducer(op->getOperand(0), block);
  }
  std::optional<Softmax> softmax = matchSoftmax(op);
  if (!softmax)
    return false;
  auto decline = [&](StringRef reason) {
    explain(Choice::Refused, matmul.getLoc(), "fuse",
            [&] { return "this matmul of a softmax is no attention: " + reason.str(); });
    return false;
  };
  if (!space.isLinear(index))
    return decline("a reshape between them mixes the softmax's dimensions");
  for (auto [dim, at] : llvm::enumerate(index))
    for (Var loop : llvm::make_first_range(at.terms))
      if ((space[loop].kind == Variable::Reduced) !=
          llvm::is_contained(softmax->dims, static_cast<int64_t>(dim)))
        return decline("it sums over other dimensions than the softmax does");
  if (softmax->transpose) {
    index = space.apply(softmax->transpose.getIndexMap(0), index);
    views.push_back(softmax->transpose);
  }
  SmallVector<Operation *> chain;
  if (softmax->scores.getParentBlock() != block ||
      !findScores(softmax->scores.getDefiningOp(), getElementTypeOrSelf(matmul.getLhs()), space,
                  index, chain))
    return decline(
        "its scores do not come, unshared, from a matmul of this type with a small head");

  ImplicitLocOpBuilder builder(matmul.getLoc(), matmul);
  Value scores = softmax->scores;
  for (Operation *view : llvm::reverse(views)) {
    Operation *copy = builder.clone(*view);
    copy->setOperand(0, scores);
    scores = copy->getResult(0);
    scores.setType(cast<ShapedType>(scores.getType()).clone(builder.getF32Type()));
  }
  std::array batch{matmul.getLhsBatch(), matmul.getRhsBatch()};
  std::array contract{matmul.getLhsContract(), matmul.getRhsContract()};
  auto attention = AttentionOp::create(builder, matmul.getType(), scores,
                                       matmul.getOperand(1 - side), batch[side], batch[1 - side],
                                       contract[side], contract[1 - side], isGuarded);
  Value result = attention;
  result.setType(matmul.getType().clone(*attention.inferShape()));
  if (side == 1) {
    auto order = llvm::to_vector(llvm::seq(matmul.getType().getRank()));
    size_t queryDims = shapeOf(scores).size() - contract[side].size();
    std::rotate(order.begin() + batch[side].size(), order.begin() + queryDims, order.end());
    result = TransposeOp::create(builder, matmul.getType(), result, order);
  }
  matmul.replaceAllUsesWith(result);
  return true;
}

void eraseUnused(Block &body) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace

void formAttention(Block &body) {
  for (auto matmul : body.getOps<MatmulOp>())
    if (!getElementTypeOrSelf(matmul.getLhs()).isF32() && !rewrite(matmul, 0))
      rewrite(matmul, 1);
  eraseUnused(body);
}

SmallVector<Operation *> scoreChain(AttentionOp op) {
  IndexSpace space;
  SmallVector<Operation *> chain;
  findScores(privateProducer(op.getLhs(), op->getBlock()), getElementTypeOrSelf(op.getRhs()), space,
             operandIndex(space, op, 0), chain);
  return chain;
}

} // namespace weft
