#include "ir/graph/Constants.h"
#include "passes/Passes.h"
#include "passes/graph/BlobReleaser.h"
#include "passes/graph/Legality.h"
#include "passes/graph/ShortForms.h"
#include "target/HalfFloats.h"

#include <cmath>

namespace weft {

#define GEN_PASS_DEF_CASTBF16
#include "passes/Passes.pass-decls.inc"

namespace {

using namespace graph;

constexpr float largestBf16 = 0x1.fep127F;

bool isF32(Value value) { return getElementTypeOrSelf(value).isF32(); }
int64_t elementsOf(Value value) { return product(shapeOf(value)); }
bool exceedsBf16(float value) { return std::abs(value) > largestBf16 && std::isfinite(value); }

Type asBf16(Value value) {
  return cast<ShapedType>(value.getType()).clone(BFloat16Type::get(value.getContext()));
}

/// The operands whose elements `op` merely moves to its result.
OperandRange movedOperands(Operation *op) {
  if (auto assembled = dyn_cast<Assembled>(op); assembled && !isa<ScatterOp>(op))
    return assembled.getPieces();
  return op->getOperands().take_front(isView(op) ? 1 : 0);
}

bool roundsOperands(Operation *op) {
  auto matmul = dyn_cast<MatmulOp>(op);
  return matmul && !matmul.getHighest() && isF32(matmul.getLhs());
}

/// A splat's one element, or else all of them.
Tensor distinctElements(ElementsAttr elements) {
  if (auto splat = dyn_cast<SplatElementsAttr>(elements))
    return toTensor(splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>())));
  return toTensor(elements);
}

/// The views, concats and inserts that should move bf16: those that serve only matmuls, and whose
/// operands hold no more elements than those matmuls would otherwise round.
DenseSet<Operation *> findNarrowMoves(ArrayRef<Operation *> ops) {
  DenseSet<Operation *> serving, narrow;
  DenseMap<Value, int64_t> wanted;
  for (Operation *op : llvm::reverse(ops)) {
    if (roundsOperands(op)) {
      serving.insert(op);
      for (Value operand : op->getOperands())
        wanted[operand] += elementsOf(operand);
    } else if (!movedOperands(op).empty() && isF32(op->getResult(0)) &&
               llvm::all_of(op->getUsers(), [&](Operation *user) { return serving.count(user); })) {
      serving.insert(op);
      int64_t all = elementsOf(op->getResult(0)), some = wanted.lookup(op->getResult(0));
      // A window is never stored, so its cast comes first even if it skips elements.
      bool takesAll = isa<WindowOp>(op) || (!isView(op) && some >= all);
      for (Value operand : movedOperands(op))
        wanted[operand] += takesAll ? elementsOf(operand) : isView(op) ? std::min(some, all) : 0;
    }
  }
  for (Operation *op : ops) {
    OperandRange moved = movedOperands(op);
    auto isNarrow = [&](Value operand) { return narrow.contains(operand.getDefiningOp()); };
    auto isWanted = [&](Value operand) { return wanted.lookup(operand) >= elementsOf(operand); };
    if (!moved.empty() && serving.contains(op) &&
        (llvm::any_of(moved, isNarrow) || llvm::all_of(moved, isWanted)))
      narrow.insert(op);
  }
  return narrow;
}

/// The values that a constant beyond bf16's range may reach, as in `mask * -3.4e38`. Functions
/// such as the exponential of a softmax end the trail.
DenseSet<Value> findHugeValues(ArrayRef<Operation *> ops) {
  DenseSet<Value> huge;
  auto carry = [&](ValueRange from, ValueRange to) {
    for (auto [source, target] : llvm::zip(from, to))
      if (huge.contains(source))
        huge.insert(target);
  };
  auto visit = [&](Operation *op) {
    if (auto loop = dyn_cast<LoopOp>(op)) {
      carry(loop.getInputs(), loop.getBody()->getArguments());
      carry(loop.getBody()->getTerminator()->getOperands(), loop.getBody()->getArguments());
      carry(loop.getBody()->getArguments(), loop.getResults());
    }
    if (op->getNumResults() != 1 || !isF32(op->getResult(0)) || isa<MatmulOp>(op) ||
        (isa<math::MathDialect>(op->getDialect()) && !isa<math::AbsFOp, math::CopySignOp>(op)))
      return;
    ElementsAttr elements = constantElements(op->getResult(0));
    if (elements ? llvm::any_of(distinctElements(elements).elements<float>(), exceedsBf16)
                 : llvm::any_of(op->getOperands(), [&](Value value) { return huge.count(value); }))
      huge.insert(op->getResult(0));
  };
  // A loop hands values back to its own start, so this repeats until it finds no more.
  size_t found = 0;
  do {
    found = huge.size();
    llvm::for_each(ops, visit);
  } while (huge.size() != found);
  return huge;
}

Value roundConstant(OpBuilder &builder, Value constant) {
  Tensor wide = distinctElements(constantElements(constant)), narrow(DType::BF16, wide.shape());
  llvm::transform(wide.elements<float>(), narrow.elements<uint16_t>().begin(), [](float value) {
    return floatToBf16(exceedsBf16(value) ? std::copysign(largestBf16, value) : value);
  });
  if (ArrayRef(narrow.shape()) == shapeOf(constant))
    return createConstant(builder, constant.getLoc(), narrow);
  APFloat element(APFloat::BFloat(), APInt(16, narrow.elements<uint16_t>().front()));
  return arith::ConstantOp::create(
      builder, constant.getLoc(),
      DenseElementsAttr::get(cast<ShapedType>(asBf16(constant)), element));
}

/// Brings finite elements within bf16's range.
Value saturate(OpBuilder &builder, Value value) {
  ImplicitLocOpBuilder at(value.getLoc(), builder);
  auto splat = [&](float element) -> Value {
    auto type = cast<ShapedType>(value.getType());
    return arith::ConstantOp::create(at, DenseElementsAttr::get(type, element));
  };
  Value floored = arith::MaximumFOp::create(at, value, splat(-largestBf16));
  Value clamped = arith::MinimumFOp::create(at, floored, splat(largestBf16));
  Value magnitude = math::AbsFOp::create(at, value);
  Value finite = arith::CmpFOp::create(at, arith::CmpFPredicate::OLT, magnitude, splat(INFINITY));
  return arith::SelectOp::create(at, finite, clamped, value);
}

/// Rounds `value` right where it is made, so that the cast fuses with its producer.
Value round(OpBuilder &builder, Value value, bool mayBeHuge) {
  builder.setInsertionPointAfterValue(value);
  if (constantElements(value))
    return roundConstant(builder, value);
  if (auto widened = value.getDefiningOp<arith::ExtFOp>();
      widened && widened.getIn().getType() == asBf16(value))
    return widened.getIn();
  return arith::TruncFOp::create(builder, value.getLoc(), asBf16(value),
                                 mayBeHuge ? saturate(builder, value) : value);
}

struct CastBf16 : impl::CastBf16Base<CastBf16> {
  void runOnOperation() override {
    func::FuncOp model = getOperation();
    if (failed(requireStaticShapes(model)))
      return signalPassFailure();
    // In order, the bodies of loops included.
    SmallVector<Operation *> ops;
    model.walk<WalkOrder::PreOrder>([&](Operation *op) {
      ops.push_back(op);
      return isa<FusionOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    DenseSet<Operation *> narrowMoves = findNarrowMoves(ops);
    DenseSet<Value> huge = findHugeValues(ops);
    // Collected first, since the rewrites change the types that tell matmuls apart.
    auto users = llvm::filter_to_vector(
        ops, [&](Operation *op) { return narrowMoves.contains(op) || roundsOperands(op); });

    BlobReleaser releaser(model);
    IRRewriter rewriter(&getContext(), &releaser);
    DenseMap<Value, Value> rounded;
    for (Operation *op : users) {
      for (OpOperand &operand : op->getOpOperands()) {
        Value wide = operand.get();
        if (!isF32(wide))
          continue;
        Value &narrow = rounded[wide];
        narrow = narrow ? narrow : round(rewriter, wide, huge.contains(wide));
        operand.set(narrow);
        if (wide.use_empty() && wide.getDefiningOp()) {
          rounded.erase(wide);
          huge.erase(wide);
          rewriter.eraseOp(wide.getDefiningOp());
        }
      }
      if (narrowMoves.contains(op))
        op->getResult(0).setType(asBf16(op->getResult(0)));
    }
    allowShortForms(model);
  }
};

} // namespace
} // namespace weft
