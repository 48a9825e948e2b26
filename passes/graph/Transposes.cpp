#include "passes/graph/Transposes.h"

#include "ir/graph/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

namespace weft {
namespace {

using namespace graph;
using Sizes = SmallVector<int64_t>;

/// The entries of `values` at `positions`.
Sizes pick(ArrayRef<int64_t> values, ArrayRef<int64_t> positions) {
  return Sizes(llvm::map_range(positions, [&](int64_t position) { return values[position]; }));
}

Type transposedType(Value value, ArrayRef<int64_t> order) {
  return cast<ShapedType>(value.getType()).clone(pick(shapeOf(value), order));
}

/// The operands that hold elements, as against start indices. None if no transpose can pass `op`.
OperandRange dataOperands(Operation *op) {
  if (isa<InsertOp, ConcatOp>(op))
    return cast<Assembled>(op).getPieces();
  bool passes = isa<SliceOp, ReverseOp, WindowOp, ReduceOp>(op) ||
                (isElementwise(op) && op->getNumResults() == 1);
  return passes ? op->getOperands() : op->getOperands().take_front(0);
}

/// Rewrites the attributes of `op` for operands that lack their transpose by `order`. Returns the
/// order of the transpose that its result then needs.
Sizes renumberDims(Operation *op, ArrayRef<int64_t> order) {
  Sizes inverse = invertPermutationVector(order), resultOrder(order);
  auto undone = [&](ArrayRef<int64_t> perDimension) { return pick(perDimension, inverse); };
  TypeSwitch<Operation *>(op)
      .Case([&](ConcatOp concat) { concat.setDim(order[concat.getDim()]); })
      .Case([&](ReverseOp reverse) { reverse.setDims(pick(order, reverse.getDims())); })
      .Case([&](SliceOp slice) {
        slice.setFrom(undone(slice.getFrom()));
        slice.setTo(undone(slice.getTo()));
        slice.setStep(undone(slice.getStep()));
      })
      .Case([&](InsertOp insert) {
        insert.getStartsMutable().assign(
            applyPermutation(SmallVector<Value>(insert.getStarts()), inverse));
        insert.setStep(undone(insert.getStep()));
      })
      .Case([&](WindowOp window) {
        window.setSize(undone(window.getSize()));
        window.setStride(undone(window.getStride()));
        window.setDilation(undone(window.getDilation()));
        for (int64_t dim : order)
          resultOrder.push_back(dim + std::ssize(order));
      })
      .Case([&](ReduceOp reduce) {
        Sizes dims = pick(order, reduce.getDims());
        llvm::sort(dims);
        reduce.setDims(dims);
        llvm::erase_if(resultOrder, [&](int64_t dim) { return llvm::is_contained(dims, dim); });
        for (int64_t &dim : resultOrder)
          dim -= llvm::lower_bound(dims, dim) - dims.begin();
      });
  return resultOrder;
}

/// Transposes a splat, a broadcast, or the result of the inverse transpose.
Value transposeForFree(Value value, ArrayRef<int64_t> order, RewriterBase &rewriter) {
  if (auto inverse = value.getDefiningOp<TransposeOp>())
    return inverse.getSource();
  Type type = transposedType(value, order);
  if (auto broadcast = value.getDefiningOp<BroadcastOp>())
    return BroadcastOp::create(rewriter, value.getLoc(), type, broadcast.getSource(),
                               pick(invertPermutationVector(order), broadcast.getDims()));
  return rewriter.createOrFold<TransposeOp>(value.getLoc(), type, value, order);
}

bool fitsAnyOrder(Value value) { return splatOf(value) || value.getDefiningOp<BroadcastOp>(); }

/// f(transpose(a), b) -> transpose(f(a, b')), when every such b' costs nothing.
void sinkThrough(Operation *op, RewriterBase &rewriter) {
  OperandRange data = dataOperands(op);
  ArrayRef<int64_t> order;
  for (Value operand : llvm::make_filter_range(data, std::not_fn(fitsAnyOrder))) {
    auto transpose = operand.getDefiningOp<TransposeOp>();
    if (!transpose)
      return;
    // An earlier transpose may have sunk this far.
    if (auto earlier = transpose.getSource().getDefiningOp<TransposeOp>()) {
      transpose.setOrder(pick(earlier.getOrder(), transpose.getOrder()));
      transpose.getSourceMutable().assign(earlier.getSource());
    }
    if (llvm::is_sorted(transpose.getOrder()) || (!order.empty() && order != transpose.getOrder()))
      return;
    order = transpose.getOrder();
  }
  if (order.empty())
    return;

  rewriter.setInsertionPoint(op);
  Sizes inverse = invertPermutationVector(order);
  auto undone = llvm::map_to_vector(
      data, [&](Value operand) { return transposeForFree(operand, inverse, rewriter); });
  Operation *moved = rewriter.clone(*op);
  moved->setOperands(0, undone.size(), undone);
  Sizes resultOrder = renumberDims(moved, order);
  Value result = moved->getResult(0);
  result.setType(transposedType(result, invertPermutationVector(resultOrder)));
  rewriter.replaceOpWithNewOp<TransposeOp>(op, op->getResult(0).getType(), result, resultOrder);
}

/// Whether `second` undoes `first`, or at least its move of the last dimension, the costly part.
bool undoes(ArrayRef<int64_t> second, ArrayRef<int64_t> first) {
  if (first.size() != second.size() || first.empty())
    return false;
  Sizes both = pick(first, second);
  int64_t last = std::ssize(first) - 1;
  return llvm::is_sorted(both) || (first.back() != last && both.back() == last);
}

/// The connected stretches of ops that one transpose enters and another undoes. Elsewhere a
/// transpose stays, since the order that it gives may be the one that the ops after it need.
SmallVector<Operation *> opsBetweenInverses(func::FuncOp model) {
  SmallVector<Operation *> passable;
  llvm::EquivalenceClasses<void *> stretches;
  auto stretchOf = [&](Value value) {
    return stretches.getOrInsertLeaderValue(value.getAsOpaquePointer());
  };
  model.walk([&](Operation *op) {
    if (!dataOperands(op).empty())
      passable.push_back(op);
    for (Value operand : llvm::make_filter_range(dataOperands(op), std::not_fn(fitsAnyOrder)))
      stretches.unionSets(stretchOf(operand), stretchOf(op->getResult(0)));
  });

  DenseMap<void *, std::set<Sizes>> entries;
  DenseSet<void *> enclosed;
  model.walk([&](TransposeOp op) {
    if (llvm::any_of(entries[stretchOf(op.getSource())],
                     [&](const Sizes &entry) { return undoes(op.getOrder(), entry); }))
      enclosed.insert(stretchOf(op.getSource()));
    entries[stretchOf(op)].emplace(op.getOrder());
  });
  llvm::erase_if(passable,
                 [&](Operation *op) { return !enclosed.contains(stretchOf(op->getResult(0))); });
  return passable;
}

/// broadcast(transpose(x)) -> broadcast(x)
LogicalResult absorbIntoBroadcast(BroadcastOp op, PatternRewriter &rewriter) {
  auto transpose = op.getSource().getDefiningOp<TransposeOp>();
  if (!transpose)
    return failure();
  Sizes dims = pick(op.getDims(), invertPermutationVector(transpose.getOrder()));
  rewriter.replaceOpWithNewOp<BroadcastOp>(op, op.getType(), transpose.getSource(), dims);
  return success();
}

/// matmul(transpose(a), b) -> matmul(a, b), when the result's dimensions keep their order.
LogicalResult absorbIntoMatmul(MatmulOp op, PatternRewriter &rewriter) {
  for (OpOperand &operand : op->getOpOperands()) {
    auto transpose = operand.get().getDefiningOp<TransposeOp>();
    if (!transpose)
      continue;
    bool isLhs = operand.getOperandNumber() == 0;
    Sizes batch(isLhs ? op.getLhsBatch() : op.getRhsBatch());
    Sizes contract(isLhs ? op.getLhsContract() : op.getRhsContract());
    for (int64_t &dim : llvm::concat<int64_t>(batch, contract))
      dim = transpose.getOrder()[dim];
    auto isFree = [&](int64_t dim) {
      return !llvm::is_contained(batch, dim) && !llvm::is_contained(contract, dim);
    };
    if (!llvm::is_sorted(llvm::filter_to_vector(transpose.getOrder(), isFree)))
      continue;
    rewriter.modifyOpInPlace(op, [&] {
      operand.set(transpose.getSource());
      isLhs ? op.setLhsBatch(batch) : op.setRhsBatch(batch);
      isLhs ? op.setLhsContract(contract) : op.setRhsContract(contract);
    });
    return success();
  }
  return failure();
}

/// transpose(reshape(transpose(x))) -> reshape(transpose(x)), when the reshape only joins
/// dimensions.
LogicalResult mergeTransposes(TransposeOp op, PatternRewriter &rewriter) {
  auto reshape = op.getSource().getDefiningOp<ReshapeOp>();
  auto inner = reshape ? reshape.getSource().getDefiningOp<TransposeOp>() : TransposeOp();
  if (!inner)
    return failure();
  auto groups = getReassociationIndicesForCollapse(shapeOf(inner), shapeOf(reshape));
  if (!groups || groups->empty())
    return failure();
  Sizes order, shape;
  for (int64_t group : op.getOrder()) {
    for (int64_t dim : (*groups)[group]) {
      order.push_back(inner.getOrder()[dim]);
      shape.push_back(shapeOf(inner)[dim]);
    }
  }
  Value merged = TransposeOp::create(rewriter, op.getLoc(), inner.getType().clone(shape),
                                     inner.getSource(), order);
  rewriter.replaceOpWithNewOp<ReshapeOp>(op, op.getType(), merged);
  return success();
}

/// An insert of `source`, transposed by `order`, into a constant at constant places.
struct Pad {
  static std::optional<Pad> of(Operation *op) {
    auto insert = dyn_cast<InsertOp>(op);
    if (!insert || !splatOf(insert.getBase()) || !llvm::all_of(insert.getStarts(), splatOf))
      return std::nullopt;
    if (auto transpose = insert.getUpdate().getDefiningOp<TransposeOp>())
      return Pad{insert, transpose.getSource(), Sizes(transpose.getOrder())};
    return Pad{insert, insert.getUpdate(),
               Sizes(llvm::to_vector(llvm::seq(insert.getType().getRank())))};
  }

  /// The fill, and the sizes, starts and steps along the dimensions of `source`.
  auto describe() {
    Sizes inverse = invertPermutationVector(order);
    return std::tuple(splatOf(insert.getBase()).getSplatValue<Attribute>(),
                      pick(shapeOf(insert), inverse),
                      applyPermutation(llvm::map_to_vector(insert.getStarts(), splatOf), inverse),
                      pick(insert.getStep(), inverse));
  }

  InsertOp insert;
  Value source;
  Sizes order;
};

/// pad(transpose(x)) -> transpose(pad(x)), when an earlier op pads x so, in whatever order. A
/// convolution and its weight's gradient then share one padded tensor.
LogicalResult sharePad(InsertOp op, PatternRewriter &rewriter) {
  std::optional<Pad> pad = Pad::of(op);
  if (!pad)
    return failure();
  SmallVector<Operation *> readers(pad->source.getUsers());
  for (Operation *user : pad->source.getUsers())
    if (isa<TransposeOp>(user))
      llvm::append_range(readers, user->getUsers());
  for (Operation *reader : readers) {
    std::optional<Pad> other = Pad::of(reader);
    if (!other || other->source != pad->source || reader->use_empty() ||
        reader->getBlock() != op->getBlock() || !reader->isBeforeInBlock(op) ||
        other->describe() != pad->describe())
      continue;
    rewriter.replaceOpWithNewOp<TransposeOp>(
        op, op.getType(), other->insert, pick(invertPermutationVector(other->order), pad->order));
    return success();
  }
  return failure();
}

} // namespace

void sinkTransposes(func::FuncOp model, RewriterBase &rewriter) {
  for (Operation *op : opsBetweenInverses(model))
    sinkThrough(op, rewriter);
}

void populateTransposePatterns(RewritePatternSet &patterns) {
  patterns.add(absorbIntoBroadcast).add(absorbIntoMatmul).add(mergeTransposes).add(sharePad);
}

} // namespace weft
