#include "passes/tiling/CausalMask.h"

#include "mlir/IR/Matchers.h"

namespace weft {
namespace {

using namespace graph;

template <typename Op>
bool computes(const Node *node) {
  return node->kind == Node::Compute && isa<Op>(node->op);
}

std::optional<double> floatOf(const Node *node) {
  APFloat value(0.0);
  if (node->kind != Node::Constant || !matchPattern(node->op, m_ConstantFloat(&value)))
    return std::nullopt;
  return value.convertToDouble();
}

/// So low that its exponential vanishes beside any score that a model produces.
bool isMaskValue(const Node *node) { return floatOf(node).value_or(0) <= -1e9; }

/// An i32 or i64 as a function of the loops, if it is one that cannot overflow.
std::optional<IndexExpr> positionOf(const Node *node, const IndexSpace &space) {
  std::optional<IndexExpr> position;
  APInt constant;
  if (node->kind == Node::Position) {
    position = node->position;
  } else if (node->kind == Node::Constant && matchPattern(node->op, m_ConstantInt(&constant))) {
    position = IndexExpr{constant.getSExtValue()};
  } else if (computes<arith::ExtSIOp>(node)) {
    position = positionOf(node->operands[0], space);
  } else if (computes<arith::AddIOp>(node) || computes<arith::SubIOp>(node)) {
    auto lhs = positionOf(node->operands[0], space), rhs = positionOf(node->operands[1], space);
    if (lhs && rhs)
      position = *lhs + *rhs * (computes<arith::SubIOp>(node) ? -1 : 1);
  }
  if (!position || !space.isLinear(*position) || node->type.getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  return space.fits32Bits(*position) ? position : std::nullopt;
}

/// An expression that is at least 0 exactly where `condition` holds.
std::optional<IndexExpr> marginOf(const Node *condition, const IndexSpace &space) {
  using enum arith::CmpIPredicate;
  if (!computes<arith::CmpIOp>(condition))
    return std::nullopt;
  arith::CmpIPredicate predicate = cast<arith::CmpIOp>(condition->op).getPredicate();
  auto lhs = positionOf(condition->operands[0], space);
  auto rhs = positionOf(condition->operands[1], space);
  if (!lhs || !rhs || !llvm::is_contained({sge, sgt, sle, slt}, predicate))
    return std::nullopt;
  return (*lhs + *rhs * -1) * (predicate == sge || predicate == sgt ? 1 : -1) +
         IndexExpr{predicate == sgt || predicate == slt ? -1 : 0};
}

/// Scores that no input but the queries and keys can push down to the mask's value.
bool isPlain(const Node *node) {
  if (node->kind == Node::Compute)
    return llvm::all_of(node->operands, isPlain);
  return node->kind == Node::Contract || (node->kind == Node::Constant && !isMaskValue(node));
}

/// For select(visible, scores, -huge), its mirror image, and such a select added to the scores.
std::optional<IndexExpr> visibilityOf(const Node *scores, const IndexSpace &space) {
  if (computes<arith::AddFOp>(scores)) {
    for (unsigned side : {0, 1})
      if (isPlain(scores->operands[side]))
        return visibilityOf(scores->operands[1 - side], space);
  }
  if (!computes<arith::SelectOp>(scores))
    return std::nullopt;
  std::optional<IndexExpr> margin = marginOf(scores->operands[0], space);
  const Node *ifTrue = scores->operands[1], *ifFalse = scores->operands[2];
  if (margin && isMaskValue(ifFalse) && isPlain(ifTrue))
    return margin;
  if (margin && isMaskValue(ifTrue) && isPlain(ifFalse))
    return *margin * -1 + IndexExpr{-1};
  return std::nullopt;
}

} // namespace

std::optional<IndexExpr> lastVisibleKey(const ElementProgram &program, Var keys) {
  std::optional<IndexExpr> margin =
      visibilityOf(program.contraction->operands.front(), program.space);
  if (!margin || margin->coefficient(keys) != -1)
    return std::nullopt;
  IndexExpr last = *margin + IndexExpr::of(keys);
  if (program.variesWithSummed(program.loopsOf(last)) || program.space.range(last).first < 0)
    return std::nullopt;
  return last;
}

} // namespace weft
