#include "codegen/cuda/lowering/Distributor.h"

#include "codegen/cuda/Passes.h"
#include "codegen/cuda/lowering/Reduction.h"
#include "ir/tile/Indices.h"

namespace weft::cuda {

Distributor Distributor::with(const ThreadLayout &other) const {
  Distributor fresh(b, other);
  for (const auto &[value, slots] : values)
    if (!isa<VectorType>(value.getType()))
      fresh.bind(value, slots);
  return fresh;
}

Distributor Distributor::at(scf::ForOp loop, Value step) const {
  Distributor inside = *this;
  if (loop)
    inside.bind(loop.getInductionVar(), {step});
  return inside;
}

Slots Distributor::get(Value value) {
  if (!values.contains(value))
    translate(value.getDefiningOp());
  return values.at(value);
}

Slots Distributor::getAll(ValueRange several) {
  Slots slots;
  for (Value value : several)
    slots.append(get(value));
  return slots;
}

void Distributor::bindAll(ValueRange several, ArrayRef<Value> slots) {
  for (Value value : several) {
    int64_t count = isa<VectorType>(value.getType()) ? layoutOf(value).map.slots() : 1;
    bind(value, Slots(slots.take_front(count)));
    slots = slots.drop_front(count);
  }
}

void Distributor::translate(Block &block) {
  for (Operation &op : block)
    if (!isa<scf::YieldOp>(op))
      translate(&op);
}

void Distributor::translate(Operation *op) {
  if (auto usually = op->getAttrOfType<BoolAttr>(usuallyAttr);
      usually && isa<tile::MaskOp, arith::SelectOp>(op))
    return bind(op->getResult(0), skipping(op, usually.getValue()));
  if (op->hasAttr(graph::saturateAttr))
    return bind(op->getResult(0), saturate(cast<arith::TruncFOp>(op)));
  if (auto rounding = dyn_cast<arith::TruncFOp>(op))
    if (std::optional<Slots> rounded = roundInPairs(rounding))
      return bind(rounding, *rounded);
  for (Value operand : op->getOperands())
    if (!isa<tile::BufferType>(operand.getType()))
      get(operand);
  b.setLoc(op->getLoc());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return translateLoop(loop);
  if (auto write = dyn_cast<tile::StoreOp>(op))
    return store(VectorAccess(write));

  Value result = op->getResult(0);
  bind(result, TypeSwitch<Operation *, Slots>(op)
                   .Case([&](arith::ConstantOp constant) -> Slots {
                     if (auto splat = dyn_cast<SplatElementsAttr>(constant.getValue()))
                       return Slots(layoutOf(result).map.slots(),
                                    b.constant(splat.getSplatValue<TypedAttr>()));
                     return {b.value(*getConstantIntValue(result))};
                   })
                   .Case([&](tile::BlockIdOp) { return Slots{b.blockId()}; })
                   .Case([&](tile::TripsIfOp op) { return Slots{tripsIf(op)}; })
                   .Case([&](tile::IotaOp op) { return iota(op); })
                   .Case([&](tile::MaskOp op) { return mask(op); })
                   .Case([&](tile::LoadOp op) { return load(VectorAccess(op)); })
                   .Case([&](vector::BroadcastOp op) {
                     return broadcast(op.getSource(), get(op.getSource()), sizesOf(result));
                   })
                   .Case([&](tile::ReduceOp op) {
                     return reduce(b, op, layoutOf(op.getSource()), get(op.getSource()));
                   })
                   .Case([&](arith::ExtFOp op) {
                     return llvm::map_to_vector(get(op.getIn()),
                                                [&](Value slot) { return b.widen(slot); });
                   })
                   .Default([&](Operation *op) { return elementwise(op); }));
}

void Distributor::translateLoop(scf::ForOp loop) {
  auto body = [&](Value trip, const Slots &carried) {
    // What the body translates is not known after it.
    Distributor inside = at(loop, trip);
    inside.bindAll(loop.getRegionIterArgs(), carried);
    inside.translate(*loop.getBody());
    return inside.getAll(loop.getYieldedValues());
  };
  bindAll(loop.getResults(),
          b.repeat(scalar(loop.getUpperBound()), getAll(loop.getInitArgs()), body));
}

Slots Distributor::elementwise(Operation *op) {
  SmallVector<Slots> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return get(operand); });
  Type type = getElementTypeOrSelf(op->getResult(0));
  Slots results;
  for (size_t slot = 0; slot < operands.back().size(); ++slot) {
    Operation *copy = b.clone(*op);
    for (auto [index, operand] : llvm::enumerate(operands))
      copy->setOperand(index, operand[slot]);
    copy->setDiscardableAttrs(ArrayRef<NamedAttribute>());
    copy->getResult(0).setType(type.isIndex() ? b.getI32Type() : type);
    results.push_back(copy->getResult(0));
  }
  return results;
}

Slots Distributor::narrowSlotsOf(Value tile) {
  if (auto widened = tile.getDefiningOp<arith::ExtFOp>())
    return getElementTypeOrSelf(widened.getIn()).isBF16() ? get(widened.getIn()) : Slots();
  if (auto repeated = tile.getDefiningOp<vector::BroadcastOp>()) {
    Slots narrow = narrowSlotsOf(repeated.getSource());
    return narrow.empty() ? narrow : broadcast(repeated.getSource(), narrow, sizesOf(tile));
  }
  APFloat constant(0.0);
  bool losesInfo = !matchPattern(tile, m_ConstantFloat(&constant));
  if (!losesInfo)
    constant.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesInfo);
  return losesInfo ? Slots()
                   : Slots(layoutOf(tile).map.slots(),
                           b.constant(b.getFloatAttr(b.getBF16Type(), constant)));
}

std::optional<Slots> Distributor::roundInPairs(arith::TruncFOp op) {
  if (!getElementTypeOrSelf(op).isBF16() || layoutOf(op).map.slots() < 2)
    return std::nullopt;
  // f32 has more than twice the bits, so rounding to it first changes no sum or product.
  Operation *wide = op.getIn().getDefiningOp();
  SmallVector<Slots> operands;
  if (isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp>(wide))
    operands = llvm::map_to_vector(wide->getOperands(), [&](Value x) { return narrowSlotsOf(x); });
  bool isNarrow = !operands.empty() && !llvm::is_contained(operands, Slots());
  // What is only stored or multiplied goes on in pairs anyway, and perhaps in other ones.
  if (!isNarrow && llvm::none_of(op->getUsers(), llvm::IsaPred<arith::ExtFOp, arith::SelectOp>))
    return std::nullopt;
  Slots unrounded = isNarrow ? Slots() : get(op.getIn()), rounded;
  b.setLoc(op.getLoc());
  for (int64_t slot = 0; slot < layoutOf(op).map.slots(); slot += 2)
    rounded.append(isNarrow ? b.applyToPair(wide, operands, slot)
                            : b.roundPair(unrounded[slot], unrounded[slot + 1]));
  return rounded;
}

Slots Distributor::saturate(arith::TruncFOp op) {
  Slots wide = get(op.getIn()), rounded;
  b.setLoc(op.getLoc());
  for (size_t slot = 0; slot < wide.size(); slot += 2)
    rounded.append(b.saturatePair(wide[slot], wide[std::min(slot + 1, wide.size() - 1)]));
  rounded.truncate(wide.size());
  return rounded;
}

Value Distributor::tripsIf(tile::TripsIfOp op) {
  // Each thread decides for its own rows.
  Value flags = b.value(0);
  for (Value flag : get(op.getFlags()))
    flags = b.apply<arith::OrIOp>(flags, flag);
  Value isNeeded = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, flags, b.value(0));
  return b.select(isNeeded, scalar(op.getCount()), 0);
}

Slots Distributor::skipping(Operation *op, bool usual) {
  auto padded = dyn_cast<tile::MaskOp>(op);
  Slots kept = get(op->getOperand(padded ? 0 : usual ? 1 : 2));
  Slots conditions = padded ? Slots() : get(op->getOperand(0));
  Value skips = b.always();
  ThreadLayout own = layoutOf(op->getResult(0));
  SmallVector<Vector> elements = own.vectors();
  for (const Vector &row : own.vectors(Cols, own.map[Cols].slots))
    for (int64_t slot : {row.slots.front(), row.slots.back()}) {
      Value holds = padded ? isValid(padded, elements[slot].offset,
                                     {padded.getValidRows(), padded.getValidCols()})
                           : conditions[slot];
      skips = b.both(skips, usual ? holds : b.apply<arith::XOrIOp>(holds, b.always()));
    }
  // What the branch translates is not known after it.
  Distributor inside = *this;
  return b.either(
      skips, [&] { return kept; },
      [&] { return padded ? inside.mask(padded) : inside.elementwise(op); });
}

Slots Distributor::iota(tile::IotaOp op) {
  ThreadLayout own = layoutOf(op);
  Value first = b.add(b.add(scalar(op.getStart()), own.origin[Rows]), own.origin[Cols]);
  return llvm::map_to_vector(own.vectors(), [&](const Vector &element) {
    return b.add(first, element.offset[Rows] + element.offset[Cols]);
  });
}

Slots Distributor::mask(tile::MaskOp op) {
  Slots slots = get(op.getSource());
  for (auto [slot, element] : llvm::zip_equal(slots, layoutOf(op).vectors()))
    slot = b.select(isValid(op, element.offset, {op.getValidRows(), op.getValidCols()}), slot,
                    b.constant(op.getFill()));
  return slots;
}

Slots Distributor::broadcast(Value source, const Slots &from, Sizes sizes) {
  Slots slots;
  ThreadMap narrow = layoutOf(source).map, wide = layout.fittedTo(b, sizes).map;
  for (int64_t row = 0; row < wide[Rows].slots; ++row)
    for (int64_t col = 0; col < wide[Cols].slots; ++col)
      slots.push_back(
          from[row % narrow[Rows].slots * narrow[Cols].slots + col % narrow[Cols].slots]);
  return slots;
}

Slots Distributor::load(const VectorAccess &access) {
  // Invalid elements may hold anything, so a harmless address serves in place of a branch.
  Slots slots(layoutOf(access.tile).map.slots());
  for (const Vector &vector : vectorsOf(access)) {
    Value from = address(access, vector, isValid(access.tile, vector.offset, access.valid));
    vector.scatter(b.load(from, access.element(), vector.slots.size()), slots);
  }
  return slots;
}

void Distributor::store(const VectorAccess &access) {
  Slots slots = get(access.tile);
  // Of the threads that hold copies of an element, the first writes it.
  Value isFirst = b.always();
  for (Axis axis : {Rows, Cols})
    if (sizesOf(access.tile)[axis] == 1)
      isFirst = b.both(isFirst, b.less(layout.origin[axis], 1));
  // Where a kernel reads what it writes, threads must not overtake each other.
  bool isReadToo = llvm::any_of(access.buffer.getUsers(), llvm::IsaPred<tile::LoadOp>);
  if (isReadToo)
    b.barrier();
  for (const Vector &vector : vectorsOf(access)) {
    Value to = address(access, vector, b.always());
    b.when(b.both(isFirst, isValid(access.tile, vector.offset, access.valid)),
           [&] { b.store(to, vector.gather(slots)); });
  }
  if (isReadToo)
    b.barrier();
}

void Distributor::prefetch(const VectorAccess &access) {
  for (const Vector &run : layout.vectors(Cols, layout.map[Cols].run))
    b.prefetch(address(access, run, isValid(access.tile, run.offset, access.valid)));
}

void Distributor::copyAsync(const VectorAccess &access, tile::MaskOp mask, const SharedTile &to) {
  Axis minor = access.minor();
  int64_t elementBytes = bytesOf(access.element());
  for (const Vector &vector : vectorsOf(access)) {
    int64_t width = vector.slots.size();
    Value isUsed = isValid(access.tile, vector.offset, access.valid), count = b.value(width);
    if (mask) {
      std::array<Value, 2> kept = {mask.getValidRows(), mask.getValidCols()};
      isUsed = b.both(isUsed, isValid(access.tile, vector.offset, kept));
      if (tile::knownMultiple(kept[minor]) % width != 0) {
        Value position = b.add(layout.origin[minor], vector.offset[minor]);
        count =
            b.apply<arith::MinSIOp>(b.apply<arith::SubIOp>(scalar(kept[minor]), position), width);
      }
    }
    Value validBytes = b.select(isUsed, b.mul(count, elementBytes), 0);
    Value from = address(access, vector, isUsed);
    b.copyAsync(to.address(b, layout.origin, vector.offset), from, width * elementBytes,
                validBytes);
  }
}

SmallVector<Vector> Distributor::vectorsOf(const VectorAccess &access) {
  ThreadLayout own = layoutOf(access.tile);
  return own.vectors(access.minor(), std::min(access.width(), own.map[access.minor()].run));
}

Value Distributor::isValid(Value tile, Sizes offset, std::array<Value, 2> valid) {
  ThreadLayout own = layoutOf(tile);
  Value result = b.always();
  for (Axis axis : {Rows, Cols}) {
    if (getConstantIntValue(valid[axis]) >= sizesOf(tile)[axis])
      continue;
    Value remaining = b.apply<arith::SubIOp>(scalar(valid[axis]), own.origin[axis]);
    result = b.both(result, b.less(offset[axis], remaining));
  }
  return result;
}

Value Distributor::address(const VectorAccess &access, const Vector &vector, Value isUsed) {
  ThreadLayout own = layoutOf(access.tile);
  Value index = b.value(0);
  int64_t fixed = 0;
  for (Axis axis : {Rows, Cols}) {
    if (axis == Rows && !access.rowCounts.empty()) {
      Value row = b.add(own.origin[Rows], vector.offset[Rows]);
      for (auto [count, stride] : llvm::reverse(llvm::zip(access.rowCounts, access.rowStrides))) {
        index = b.add(index, b.mul(b.digit(row, 1, count), stride));
        row = b.apply<arith::DivUIOp>(row, count);
      }
      index = b.add(index, b.mul(row, access.strides[Rows]));
      continue;
    }
    index = b.add(index, b.mul(own.origin[axis], access.strides[axis]));
    fixed += vector.offset[axis] * access.strides[axis];
  }
  index = b.add(index, scalar(access.base));

  Value buffer = b.pointerTo(access.buffer);
  int64_t bytes = bytesOf(access.element());
  // Added to the pointer, the fixed part becomes an immediate.
  if (!access.offsets && matchPattern(isUsed, m_One()))
    return b.advance(b.advance(buffer, index, bytes), fixed, bytes);
  if (access.offsets)
    index = b.add(index, broadcast(access.offsets, get(access.offsets),
                                   sizesOf(access.tile))[vector.slots.front()]);
  return b.advance(buffer, b.select(isUsed, b.add(index, fixed), 0), bytes);
}

} // namespace weft::cuda
