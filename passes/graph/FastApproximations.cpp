#include "passes/graph/FastApproximations.h"

#include "passes/Approximation.h"

namespace weft {
namespace {

/// 1 + erf(x) -> erfc(-x), and 1 - erf(x) -> erfc(x)
void complement(math::ErfOp erf) {
  if (!erf->hasOneUse() || erf->hasAttr(graph::accurateAttr) ||
      !getElementTypeOrSelf(erf.getType()).isF32())
    return;
  Operation *sum = *erf->user_begin();
  unsigned side = erf->use_begin()->getOperandNumber();
  bool adds = isa<arith::AddFOp>(sum);
  if (!(adds || (isa<arith::SubFOp>(sum) && side == 1)) ||
      !matchPattern(sum->getOperand(1 - side), m_OneFloat()) ||
      !isOnlyScaledAndRounded(sum->getResult(0)))
    return;
  ImplicitLocOpBuilder at(erf.getLoc(), erf);
  Value x = adds ? arith::NegFOp::create(at, erf.getOperand()) : erf.getOperand();
  sum->getResult(0).replaceAllUsesWith(math::ErfcOp::create(at, x));
  sum->erase();
  erf.erase();
}

} // namespace

void allowFastApproximations(func::FuncOp model) {
  SmallVector<math::ErfOp> erfs;
  model.walk([&](math::ErfOp erf) { erfs.push_back(erf); });
  llvm::for_each(erfs, complement);
  model.walk([](math::ExpOp exp) {
    if (!exp->hasAttr(graph::accurateAttr))
      allowApproximation(exp);
  });
  model.walk([](Operation *op) {
    if (isa<math::ErfcOp, math::TanhOp>(op) && !op->hasAttr(graph::accurateAttr) &&
        isOnlyScaledAndRounded(op->getResult(0)))
      allowApproximation(op);
  });
}

} // namespace weft
