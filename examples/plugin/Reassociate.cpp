// A pass that is built outside Weft's tree. docs/writing-a-pass.md walks through it.
#include "ir/graph/Graph.h"
#include "passes/Remarks.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <fmt/core.h>

using namespace weft;
using graph::MatmulOp;
using graph::shapeOf;

namespace {

/// Rows by columns, with no batch and nothing transposed.
bool isPlain(MatmulOp op) {
  return shapeOf(op.getLhs()).size() == 2 && shapeOf(op.getRhs()).size() == 2 &&
         op.getLhsBatch().empty() && op.getLhsContract().equals({1}) &&
         op.getRhsContract().equals({0});
}

/// x @ (a @ b) -> (x @ a) @ b
LogicalResult reassociate(MatmulOp outer, PatternRewriter &rewriter) {
  auto inner = outer.getRhs().getDefiningOp<MatmulOp>();
  // A matmul's result is f32, and its operands have one type.
  if (!inner || !inner->hasOneUse() || !isPlain(outer) || !isPlain(inner) ||
      !inner.getLhs().getType().getElementType().isF32())
    return failure();
  Value x = outer.getLhs(), a = inner.getLhs(), b = inner.getRhs();
  int64_t rows = shapeOf(x)[0], depth = shapeOf(a)[0], rank = shapeOf(a)[1], cols = shapeOf(b)[1];
  int64_t before = depth * cols * (rank + rows), after = rows * rank * (depth + cols);
  explain(after < before ? Choice::Made : Choice::Refused, outer.getLoc(), "reassociate", [&] {
    return fmt::format("the other order takes {} multiplies, and this one {}", after, before);
  });
  if (after >= before)
    return failure();

  bool highest = outer.getHighest() || inner.getHighest();
  auto multiply = [&](Location loc, Value lhs, Value rhs) {
    auto type = outer.getType().clone({shapeOf(lhs)[0], shapeOf(rhs)[1]});
    return MatmulOp::create(rewriter, loc, type, lhs, rhs, /*lhsBatch=*/{}, /*rhsBatch=*/{},
                            outer.getLhsContract(), outer.getRhsContract(), highest);
  };
  rewriter.replaceOp(outer, multiply(outer.getLoc(), multiply(inner.getLoc(), x, a), b));
  rewriter.eraseOp(inner);
  return success();
}

struct Reassociate : PassWrapper<Reassociate, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Reassociate)

  StringRef getArgument() const override { return "reassociate"; }
  StringRef getDescription() const override { return "Multiply matrices in the cheaper order"; }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(reassociate);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Reassociate", "1", [] { PassRegistration<Reassociate>(); }};
}
