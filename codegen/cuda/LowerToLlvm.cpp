#include "codegen/cuda/Passes.h"
#include "passes/Approximation.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace weft::cuda {

#define GEN_PASS_DEF_LOWERTOLLVM
#include "codegen/cuda/Passes.pass-decls.inc"

namespace {

template <typename Op>
class CallIntrinsic : public OpConversionPattern<Op> {
public:
  /// The benefit puts it before upstream's pattern for the same op.
  CallIntrinsic(MLIRContext *context, StringRef name, StringRef roughName)
      : OpConversionPattern<Op>(context, /*benefit=*/2), name(StringAttr::get(context, name)),
        roughName(StringAttr::get(context, roughName)) {}

  LogicalResult matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    bool isRough = bitEnumContainsAny(op.getFastmath(), arith::FastMathFlags::afn);
    rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(op, op.getType(), isRough ? roughName : name,
                                                       adaptor.getOperands());
    return success();
  }

private:
  StringAttr name, roughName;
};

/// `afn` marks a divisor that is not subnormal, and `arcp` a quotient that may be 2 ulp off. LLVM's
/// exact division has a branch, behind which the divisions of a thread wait for each other.
struct DivideRoughly : OpConversionPattern<arith::DivFOp> {
  explicit DivideRoughly(MLIRContext *context) : OpConversionPattern(context, /*benefit=*/2) {}

  LogicalResult matchAndRewrite(arith::DivFOp op, OpAdaptor adaptor,
                                ConversionPatternRewriter &rewriter) const override {
    if (bitEnumContainsAny(op.getFastmath(), arith::FastMathFlags::afn))
      rewriter.replaceOpWithNewOp<LLVM::FMulOp>(
          op, adaptor.getLhs(),
          NVVM::RcpApproxFtzF32Op::create(rewriter, op.getLoc(), op.getType(), adaptor.getRhs()));
    else if (bitEnumContainsAny(op.getFastmath(), arith::FastMathFlags::arcp))
      rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
          op, op.getType(), rewriter.getStringAttr("llvm.nvvm.div.full"), adaptor.getOperands());
    else
      return failure();
    return success();
  }
};

/// LLVM would call a library for the others, and none is linked.
bool hasInstruction(Operation *op) {
  if (isa<math::Exp2Op, math::Log2Op, math::RsqrtOp>(op))
    return op->getResult(0).getType().isF32();
  if (isa<math::TanhOp>(op))
    return op->getResult(0).getType().isF32() && allowsApproximation(op);
  return isa<math::FmaOp, math::AbsFOp, math::AbsIOp, math::FloorOp, math::CeilOp, math::TruncOp,
             math::RoundEvenOp, math::CtPopOp, math::CountLeadingZerosOp>(op);
}

struct LowerToLlvm : impl::LowerToLlvmBase<LowerToLlvm> {
  void runOnOperation() override {
    SmallVector<Operation *> functions;
    WalkResult walk = getOperation().walk([&](Operation *op) -> WalkResult {
      if (isa<LLVM::LLVMFuncOp>(op))
        functions.push_back(op);
      if (isa<math::MathDialect>(op->getDialect()) && !hasInstruction(op))
        return op->emitOpError("is no instruction of a GPU; run weft-expand-math first");
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();

    MLIRContext *context = &getContext();
    LLVMTypeConverter converter(context);
    RewritePatternSet patterns(context);
    patterns.add<CallIntrinsic<math::Exp2Op>>(context, "llvm.nvvm.ex2.approx",
                                              "llvm.nvvm.ex2.approx.ftz");
    patterns.add<CallIntrinsic<math::Log2Op>>(context, "llvm.nvvm.lg2.approx.f",
                                              "llvm.nvvm.lg2.approx.ftz.f");
    patterns.add<CallIntrinsic<math::RsqrtOp>>(context, "llvm.nvvm.rsqrt.approx.f",
                                               "llvm.nvvm.rsqrt.approx.ftz.f");
    patterns.add<DivideRoughly>(context);
    populateSCFToControlFlowConversionPatterns(patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    populateMathToLLVMConversionPatterns(converter, patterns);

    LLVMConversionTarget target(*context);
    target.addLegalDialect("nvvm");
    ConversionConfig config;
    config.allowPatternRollback = false;
    config.foldingMode = DialectConversionFoldingMode::Never;
    if (failed(applyFullConversion(functions, target, std::move(patterns), config)))
      signalPassFailure();
  }
};

} // namespace
} // namespace weft::cuda
