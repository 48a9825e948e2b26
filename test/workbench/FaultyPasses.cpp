// A plugin whose passes each have a bug, for the workbench to find.
#include "ir/graph/Graph.h"
#include "ir/tile/Tile.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

#include <csignal>

namespace weft {
namespace {

/// tanh(x * c) -> tanh(x) * c, which holds only near 0.
void moveScaleOutOfTanh(math::TanhOp tanh) {
  auto scale = tanh.getOperand().getDefiningOp<arith::MulFOp>();
  if (!scale || !matchPattern(scale.getRhs(), m_Constant()))
    return;
  ImplicitLocOpBuilder builder(tanh.getLoc(), tanh);
  Value early = math::TanhOp::create(builder, scale.getLhs());
  tanh.replaceAllUsesWith(arith::MulFOp::create(builder, early, scale.getRhs()).getResult());
  tanh.erase();
}

/// The bug shows only in a tensor with many rows.
void reverseTheOtherWay(graph::ReverseOp reverse) {
  if (graph::shapeOf(reverse).front() > 8)
    reverse.setDims({0});
}

void dropMask(tile::MaskOp mask) { mask.replaceAllUsesWith(mask.getSource()); }

bool isOfMatmul(graph::ReduceOp reduce) {
  Operation *op = reduce.getSource().getDefiningOp();
  while (op && graph::isElementwise(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_present<graph::MatmulOp>(op);
}

void crashOnExpOfDifference(math::ExpOp exp) {
  if (exp.getOperand().getDefiningOp<arith::SubFOp>())
    std::raise(SIGSEGV);
}

void invalidateReduce(graph::ReduceOp reduce) {
  if (isOfMatmul(reduce))
    reduce.setDims({7});
}

void addInput(func::FuncOp model) {
  (void)model.insertArgument(0, model.getArgumentTypes().front(), {}, model.getLoc());
}

template <typename OpType>
struct WalkPass : PassWrapper<WalkPass<OpType>, OperationPass<ModuleOp>> {
  WalkPass(StringRef name, void (*edit)(OpType)) : name(name), edit(edit) {}

  StringRef getArgument() const override { return name; }
  void runOnOperation() override { this->getOperation().walk(edit); }

  StringRef name;
  void (*edit)(OpType);
};

template <typename OpType>
void add(StringRef name, void (*edit)(OpType)) {
  registerPass([=] { return std::make_unique<WalkPass<OpType>>(name, edit); });
}

void registerFaultyPasses() {
  add("wrong-tanh", moveScaleOutOfTanh);
  add("wrong-reverse", reverseTheOtherWay);
  add("drop-masks", dropMask);
  add("crash-on-softmax", crashOnExpOfDifference);
  add("add-input", addInput);
  add("invalid-reduce", invalidateReduce);
}

} // namespace
} // namespace weft

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "FaultyPasses", "1", weft::registerFaultyPasses};
}
