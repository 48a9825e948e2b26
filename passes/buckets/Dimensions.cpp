#include "passes/buckets/Dimensions.h"

#include "mlir/IR/Matchers.h"

namespace weft {
namespace {

using namespace graph;
using Sizes = SmallVector<int64_t>;

/// The dimensions of `value` that are not always 1, and their extents.
std::pair<Sizes, Extents> squeeze(Value value, const Versions &versions) {
  std::pair<Sizes, Extents> kept;
  for (auto [dim, extent] : llvm::enumerate(versions.extentsOf(value))) {
    if (extent == 1)
      continue;
    kept.first.push_back(dim);
    kept.second.push_back(extent);
  }
  return kept;
}

bool isMinusInfinity(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  return broadcast ? isMinusInfinity(broadcast.getSource()) : matchPattern(value, m_NegInfFloat());
}

/// The reduction of one dimension of `source` that `spread` repeats along that dimension.
ReduceOp spreadReduction(Value spread, Value source, arith::AtomicRMWKind kind,
                         const Versions &versions) {
  // Where each dimension of `source` lies in the value at hand.
  SmallVector<std::optional<int64_t>> places(llvm::seq<int64_t>(shapeOf(source).size()).begin(),
                                             llvm::seq<int64_t>(shapeOf(source).size()).end());
  Operation *op = spread.getDefiningOp();
  while (isa_and_present<BroadcastOp, ReshapeOp, arith::MaximumFOp>(op)) {
    if (auto max = dyn_cast<arith::MaximumFOp>(op)) {
      if (!isMinusInfinity(max.getLhs()))
        return {};
      op = max.getRhs().getDefiningOp();
      continue;
    }
    for (std::optional<int64_t> &place : places)
      place = place ? sourceDim(op, *place, versions) : std::nullopt;
    op = op->getOperand(0).getDefiningOp();
  }
  auto reduce = dyn_cast_if_present<ReduceOp>(op);
  if (!reduce || reduce.getKind() != kind || reduce.getSource() != source ||
      reduce.getDims().size() != 1)
    return {};
  int64_t reduced = reduce.getDims().front();
  for (int64_t dim : squeeze(source, versions).first)
    if (dim != reduced && places[dim] != dim - (dim > reduced ? 1 : 0))
      return {};
  return reduce;
}

} // namespace

SmallVector<ReshapeGroup> groupsOf(ReshapeOp op, const Versions &versions) {
  auto [fromDims, from] = squeeze(op.getSource(), versions);
  auto [toDims, to] = squeeze(op, versions);
  SmallVector<ReshapeGroup> groups;
  size_t fromCut = 0, toCut = 0;
  auto cut = [&](size_t fromEnd, size_t toEnd) {
    groups.push_back({Sizes(fromDims.begin() + fromCut, fromDims.begin() + fromEnd),
                      Sizes(toDims.begin() + toCut, toDims.begin() + toEnd)});
    fromCut = fromEnd;
    toCut = toEnd;
  };
  for (size_t i = 1; i < from.size(); ++i) {
    Series before = elementsIn(ArrayRef(from).take_front(i));
    for (size_t j = toCut + 1; j < to.size() && fromCut != i; ++j)
      if (before == elementsIn(ArrayRef(to).take_front(j)))
        cut(i, j);
  }
  if (!from.empty())
    cut(from.size(), to.size());
  return groups;
}

std::optional<int64_t> sourceDim(Operation *op, int64_t dim, const Versions &versions) {
  std::optional<int64_t> source;
  if (isa<arith::TruncFOp, arith::ExtFOp>(op)) {
    source = dim;
  } else if (auto transpose = dyn_cast<TransposeOp>(op)) {
    source = transpose.getOrder()[dim];
  } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    if (ArrayRef<int64_t> dims = broadcast.getDims(); llvm::is_contained(dims, dim))
      source = llvm::find(dims, dim) - dims.begin();
  } else if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    for (const auto &[from, to] : groupsOf(reshape, versions))
      if (from.size() == 1 && to == Sizes{dim})
        source = from.front();
  }
  bool isKept = source && versions.extentOf(op->getOperand(0), *source) ==
                              versions.extentOf(op->getResult(0), dim);
  return isKept ? source : std::nullopt;
}

std::optional<Softmax> matchSoftmax(arith::DivFOp op, const Versions &versions) {
  auto exp = op.getLhs().getDefiningOp<math::ExpOp>();
  auto shift = exp ? exp.getOperand().getDefiningOp<arith::SubFOp>() : nullptr;
  if (!shift)
    return std::nullopt;
  using enum arith::AtomicRMWKind;
  ReduceOp sum = spreadReduction(op.getRhs(), exp, addf, versions);
  ReduceOp max = spreadReduction(shift.getRhs(), shift.getLhs(), maximumf, versions);
  if (!sum || !max || sum.getDims() != max.getDims())
    return std::nullopt;
  return Softmax{max, sum, shift, sum.getDims().front()};
}

} // namespace weft
