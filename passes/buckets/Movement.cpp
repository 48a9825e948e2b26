#include "passes/buckets/Movement.h"

#include "passes/buckets/Dimensions.h"

namespace weft {
namespace {

using namespace graph;
using Sizes = SmallVector<int64_t>;

bool allFixed(ArrayRef<Series> all) { return llvm::all_of(all, std::mem_fn(&Series::isFixed)); }

Extents pick(const Extents &extents, ArrayRef<int64_t> dims) {
  return Extents(llvm::map_range(dims, [&](int64_t dim) { return extents[dim]; }));
}

/// The scalar that `value` repeats, if it does.
Value repeatedScalar(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  return broadcast && broadcast.getDims().empty() ? broadcast.getSource() : Value();
}

} // namespace

Value Movement::ramp(TensorBuilder &b, ArrayRef<int64_t> shape, int64_t dim, const Series &from,
                     const Series &step) {
  Value positions = b.iota(shape, dim);
  if (step != 1)
    positions = b.map<arith::MulIOp>(positions, sizes.valueOf(step));
  return from == 0 ? positions : b.map<arith::AddIOp>(positions, sizes.valueOf(from));
}

/// A dimension that is stretched in some cases and kept in others repeats its last real element.
Value Movement::rewrite(BroadcastOp op) {
  TensorBuilder b(op);
  Extents from = versions.extentsOf(op.getSource()), to = versions.extentsOf(op);
  Value source = op.getSource();
  for (auto [own, extent, dim] : llvm::enumerate(from, op.getDims())) {
    if (extent == 1 || extent == to[dim])
      continue;
    Value last = sizes.valueOf(extent - 1);
    source = b.take(source, own, b.map<arith::MinSIOp>(b.iota(to[dim].most(), 0), last));
  }
  op.getSourceMutable().assign(source);
  return {};
}

Value Movement::renumber(TensorBuilder &b, ArrayRef<Series> from, ArrayRef<Series> to) {
  Sizes shape = paddedShape(to);
  Value number = b.iota(shape, 0);
  for (size_t dim = 1; dim < to.size(); ++dim) {
    number = b.map<arith::MulIOp>(number, sizes.valueOf(to[dim]));
    number = b.map<arith::AddIOp>(number, b.iota(shape, dim));
  }
  // Each whole run of a dimension's real elements is followed by that dimension's padding.
  Value position = number;
  Series run = 1;
  int64_t stride = 1;
  for (const Series &extent : llvm::reverse(from.drop_front())) {
    run = run * extent;
    if (!extent.isFixed()) {
      Value runs = b.map<arith::DivUIOp>(number, sizes.valueOf(greater(run, 1)));
      Value skipped = b.map<arith::MulIOp>(runs, sizes.valueOf((extent.most() - extent) * stride));
      position = b.map<arith::AddIOp>(position, skipped);
    }
    stride *= extent.most();
  }
  return b.reshape(position, product(shape));
}

/// Padding stays at the end as long as only the major dimension of each group varies.
Value Movement::rewrite(ReshapeOp op) {
  Extents source = versions.extentsOf(op.getSource()), result = versions.extentsOf(op);
  SmallVector<std::pair<Extents, Extents>> groups;
  Sizes grouped;
  for (const auto &[from, to] : groupsOf(op, versions)) {
    groups.emplace_back(pick(source, from), pick(result, to));
    grouped.push_back(product(paddedShape(groups.back().first)));
  }
  TensorBuilder b(op);
  Value moved;
  for (auto [dim, group] : llvm::enumerate(groups)) {
    ArrayRef<Series> from = group.first, to = group.second;
    if (allFixed(from.drop_front()) && allFixed(to.drop_front()) &&
        grouped[dim] == product(paddedShape(to)))
      continue;
    moved = moved ? moved : b.reshape(op.getSource(), grouped);
    moved = b.take(moved, dim, renumber(b, from, to));
  }
  return moved ? b.reshape(moved, shapeOf(op)) : moved;
}

Value Movement::rewrite(SliceOp op) {
  TensorBuilder b(op);
  ArrayRef<int64_t> shape = shapeOf(op);
  SmallVector<Series> parameters = versions.parametersOf(op);
  Value source = op.getSource();
  Sizes starts, ends, steps;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    Series from = parameters[dim], step = parameters[shape.size() + dim];
    if (!from.isFixed() || !step.isFixed()) {
      source = step == 1 && from.most() + size <= shapeOf(source)[dim]
                   ? b.sliceFrom(source, dim, sizes.valueOf(from), size)
                   : b.take(source, dim, ramp(b, size, 0, from, step));
      from = 0;
      step = 1;
    }
    starts.push_back(from[0]);
    ends.push_back(from[0] + (size - 1) * step[0] + 1);
    steps.push_back(step[0]);
  }
  return shapeOf(source) == shape ? source
                                  : SliceOp::create(b, op.getType(), source, starts, ends, steps);
}

Value Movement::rewrite(ReverseOp op) {
  TensorBuilder b(op);
  Value reversed = op.getSource();
  Sizes fixedDims;
  for (int64_t dim : op.getDims()) {
    if (Series extent = versions.extentOf(op, dim); extent.isFixed())
      fixedDims.push_back(dim);
    else
      reversed = b.take(reversed, dim, ramp(b, extent.most(), 0, extent - 1, -1));
  }
  return fixedDims.empty() ? reversed : ReverseOp::create(b, op.getType(), reversed, fixedDims);
}

/// A real position's window holds only real elements. One that changes with the size is gathered.
Value Movement::rewrite(WindowOp op) {
  size_t rank = op.getSize().size();
  SmallVector<Series> steps = versions.parametersOf(op);
  if (allFixed(steps) && allFixed(ArrayRef(versions.extentsOf(op)).drop_front(rank)))
    return {};
  TensorBuilder b(op);
  Sizes shape(shapeOf(op)), ones(rank, 1);
  SmallVector<Value> starts;
  for (size_t dim = 0; dim < rank; ++dim) {
    Value position = ramp(b, shape, dim, 0, steps[dim]);
    starts.push_back(
        b.map<arith::AddIOp>(position, ramp(b, shape, rank + dim, 0, steps[rank + dim])));
  }
  llvm::append_range(shape, ones);
  Value gathered = GatherOp::create(b, b.typeLike(op, shape), op.getSource(), starts,
                                    llvm::to_vector(llvm::seq<int64_t>(rank)), ones);
  return b.reshape(gathered, shapeOf(op));
}

/// Starts are clamped to the real elements, and the source grows until no padded window moves them.
Value Movement::rewrite(GatherOp op) {
  TensorBuilder b(op);
  Extents source = versions.extentsOf(op.getSource());
  Extents window(ArrayRef(versions.extentsOf(op)).take_back(source.size()));
  Sizes room = paddedShape(source);
  for (auto [start, dim] : llvm::zip_equal(op.getStartsMutable(), op.getDims())) {
    Series limit = source[dim] - window[dim];
    room[dim] = std::max(room[dim], limit.most() + window[dim].most());
    if (limit != room[dim] - window[dim].most())
      start.set(b.map<arith::MinSIOp>(start.get(), sizes.valueOf(limit)));
  }
  op.getSourceMutable().assign(b.resize(op.getSource(), room));
  op.setWindow(paddedShape(window));
  return {};
}

/// Joins the padded pieces, and then closes the gaps between them.
Value Movement::rewrite(ConcatOp op) {
  int64_t dim = op.getDim();
  Extents pieces;
  for (Value piece : op.getSources())
    pieces.push_back(versions.extentOf(piece, dim));
  if (allFixed(ArrayRef(pieces).drop_back()))
    return {};
  TensorBuilder b(op);
  Sizes shape(shapeOf(op));
  Value number = b.iota(shape[dim], 0), position = number;
  Series end = 0;
  for (const Series &extent : ArrayRef(pieces).drop_back()) {
    end = end + extent;
    if (extent.isFixed())
      continue;
    Value isLater = b.map<arith::CmpIOp>(number, sizes.valueOf(end), arith::CmpIPredicate::sge);
    Value later = b.map<arith::AddIOp>(position, sizes.valueOf(extent.most() - extent));
    position = arith::SelectOp::create(b, isLater, later, position);
  }
  shape[dim] = llvm::sum_of(paddedShape(pieces));
  return b.take(ConcatOp::create(b, b.typeLike(op, shape), op.getSources(), dim), dim, position);
}

/// As for a gather. Besides, the update's padding must not stay where it lands on the real base.
Value Movement::rewrite(InsertOp op) {
  Extents base = versions.extentsOf(op), update = versions.extentsOf(op.getUpdate());
  if (base == update)
    return op.getUpdate();
  TensorBuilder b(op);
  Value piece = op.getUpdate(), fill = repeatedScalar(op.getBase());
  Sizes room = paddedShape(base);
  SmallVector<Value> starts;
  SmallVector<std::pair<int64_t, Value>> ends;
  for (auto [dim, given, step] : llvm::enumerate(op.getStarts(), op.getStep())) {
    Series span = greater((update[dim] - 1) * step + 1, 0), limit = base[dim] - span;
    std::optional<Series> start = limit == 0 ? limit : known.numberIn(given);
    if (start)
      start = lesser(greater(*start, 0), limit);
    room[dim] = std::max(room[dim], start.value_or(limit).most() + span.most());
    if (start)
      starts.push_back(sizes.valueOf(*start));
    else if (limit == room[dim] - span.most() && span.isFixed())
      starts.push_back(given);
    else
      starts.push_back(
          b.map<arith::MinSIOp>(b.map<arith::MaxSIOp>(given, b.number(0)), sizes.valueOf(limit)));

    if (span.isFixed() || start == limit)
      continue;
    if (fill)
      piece = b.keepBelow(piece, dim, sizes.valueOf(update[dim]), fill);
    else
      ends.emplace_back(dim, b.map<arith::AddIOp>(starts.back(), sizes.valueOf(span)));
  }
  Value grown =
      fill && shapeOf(op) != ArrayRef(room) ? b.spread(fill, room) : b.resize(op.getBase(), room);
  Value result = InsertOp::create(b, grown.getType(), grown, piece, starts, op.getStep());
  result = b.resize(result, shapeOf(op));
  for (auto [dim, end] : ends)
    result = b.keepBelow(result, dim, end, op.getBase());
  return result;
}

Value Movement::rewrite(ScatterOp op) {
  TensorBuilder b(op);
  Extents base = versions.extentsOf(op), updates = versions.extentsOf(op.getUpdates());
  ArrayRef<Series> window = ArrayRef(updates).take_back(base.size());
  Value mask = op.getMask();
  for (auto [dim, extent] : llvm::enumerate(ArrayRef(updates).drop_back(base.size())))
    if (!extent.isFixed())
      mask = b.keepBelow(mask, dim, sizes.valueOf(extent), b.zerosLike(mask));
  SmallVector<Value> starts(op.getStarts());
  for (auto [start, dim] : llvm::zip_equal(starts, op.getDims()))
    if (!base[dim].isFixed())
      start = b.map<arith::MinSIOp>(start, sizes.valueOf(base[dim] - 1));
  Value result = ScatterOp::create(b, op.getType(), op.getKind(), op.getBase(), op.getUpdates(),
                                   starts, mask, op.getDims());
  for (auto [dim, extent] : llvm::enumerate(window))
    if (!extent.isFixed() && extent != base[dim])
      result = b.keepBelow(result, dim, sizes.valueOf(extent), op.getBase());
  return result;
}

} // namespace weft
