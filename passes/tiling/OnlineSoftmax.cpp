#include "passes/tiling/OnlineSoftmax.h"

#include "passes/arithmetic/Lanes.h"

namespace weft {
namespace {

enum Part { Greatest, Total, Sum };

} // namespace

using arithmetic::Lanes;
using graph::shapeOf;

Value OnlineSoftmax::column(float value) {
  return splatTile(builder, builder.getF32FloatAttr(value), {shape[0], 1});
}

Value OnlineSoftmax::reduceRows(arith::AtomicRMWKind kind, Value tile) {
  return tile::ReduceOp::create(builder, VectorType::get({shape[0], 1}, builder.getF32Type()), kind,
                                tile, 1);
}

Value OnlineSoftmax::scaleRows(Value tile, Value factors) {
  return arith::MulFOp::create(builder, tile, stretch(builder, factors, shapeOf(tile)));
}

/// exp(from - to). exp2 is one instruction, and errs far less than the weights' rounding to bf16.
Value OnlineSoftmax::decay(Value from, Value to) {
  Value drop = arith::SubFOp::create(builder, from, stretch(builder, to, shapeOf(from)));
  Value log2e = splatTile(builder, builder.getF32FloatAttr(llvm::numbers::log2ef), shapeOf(from));
  return math::Exp2Op::create(builder, arith::MulFOp::create(builder, drop, log2e));
}

/// The greatest score starts finite, so that a block of nothing but -inf gives weights of 0.
OnlineSoftmax::State OnlineSoftmax::initial() {
  return {column(std::numeric_limits<float>::lowest()), column(0),
          splatTile(builder, builder.getF32FloatAttr(0), shape)};
}

OnlineSoftmax::State OnlineSoftmax::step(ValueRange carried, Value scores,
                                         function_ref<Value()> loadValues) {
  Value greatest = reduceRows(arith::AtomicRMWKind::maximumf, scores);
  if (!carried.empty())
    greatest = arith::MaximumFOp::create(builder, carried[Greatest], greatest);
  Value weights = decay(scores, greatest);
  Value total = reduceRows(arith::AtomicRMWKind::addf, weights);
  Value sum = initial()[Sum];
  if (!carried.empty()) {
    Value rescale = decay(carried[Greatest], greatest);
    total = arith::AddFOp::create(builder, scaleRows(carried[Total], rescale), total);
    sum = scaleRows(carried[Sum], rescale);
  }
  Type rounded = cast<VectorType>(weights.getType()).clone(factors);
  weights = arith::TruncFOp::create(builder, rounded, weights);
  return {greatest, total,
          tile::ContractOp::create(builder, sum.getType(), weights, loadValues(), sum)};
}

Value OnlineSoftmax::rowsThatWeigh(ValueRange state, float score) {
  float highest = std::nextafter(score + vanishingGap, INFINITY);
  return arithmetic::select(Lanes(builder, state[Greatest]) <= highest, 1, 0).value();
}

OnlineSoftmax::State OnlineSoftmax::addKey(ValueRange carried, float score, Value values) {
  Value greatest = arith::MaximumFOp::create(builder, carried[Greatest], column(score));
  Value rescale = decay(carried[Greatest], greatest);
  Lanes weight(builder, decay(column(score), greatest));
  Lanes total = Lanes(builder, scaleRows(carried[Total], rescale)) + weight;
  Lanes wide = arithmetic::toF32<arith::ExtFOp>({builder, values});
  Lanes sum = Lanes(builder, scaleRows(carried[Sum], rescale)) +
              broadcast(wide, shape) * broadcast(weight, shape);
  return {greatest, total.value(), sum.value()};
}

Value OnlineSoftmax::finish(const State &state, bool zeroIfNan) {
  Value result = scaleRows(state[Sum], arith::DivFOp::create(builder, column(1), state[Total]));
  if (!zeroIfNan)
    return result;
  // Where the softmax is NaN, the total is NaN or 0.
  Lanes hasWeight = broadcast(Lanes(builder, state[Total]) > 0, shape);
  return select(hasWeight, Lanes(builder, result), 0.0).value();
}

} // namespace weft
