#include "passes/buckets/RunTimeSizes.h"

#include "ir/graph/Constants.h"

namespace weft {
namespace {

Operation *markStart(func::FuncOp model) {
  TensorBuilder builder(&model.front().front());
  builder.setLoc(NameLoc::get(builder.getStringAttr("sizes"), model.getLoc()));
  return builder.number(0).getDefiningOp();
}

} // namespace

RunTimeSizes::RunTimeSizes(const Versions &versions)
    : cases(versions.caseCount()), end(markStart(versions.getFunction())), builder(end) {
  func::FuncOp model = versions.getFunction();
  int64_t stride = 1;
  for (const auto &[name, each] : versions.getLengths()) {
    NamedAttribute key(graph::nameAttr, builder.getStringAttr(name + ".size"));
    (void)model.insertArgument(model.getNumArguments(), end->getResult(0).getType(),
                               builder.getDictionaryAttr(key), builder.getLoc());
    Series sizes(each);
    lengths.push_back({sizes, model.getArguments().back(), stride});
    rowOfCase = rowOfCase + (sizes - sizes.least()) * stride;
    stride *= sizes.most() - sizes.least() + 1;
  }
}

Value RunTimeSizes::linear(Value x, int64_t slope, int64_t offset) {
  if (slope != 1)
    x = builder.map<arith::MulIOp>(x, builder.number(slope));
  return offset == 0 ? x : builder.map<arith::AddIOp>(x, builder.number(offset));
}

Value RunTimeSizes::valueOf(const Series &series) {
  Value &value = computed[series];
  if (!value)
    value = compute(series);
  return value;
}

Value RunTimeSizes::compute(const Series &series) {
  if (series.isFixed())
    return builder.number(series[0]);
  for (const auto &[sizes, input, stride] : lengths) {
    if (sizes.isFixed())
      continue;
    int64_t steepness = (series.most() - series.least()) / (sizes.most() - sizes.least());
    for (int64_t slope : {steepness, -steepness})
      if (Series offset = series - sizes * slope;
          offset.isFixed() && llvm::isInt<32>(slope) && llvm::isInt<32>(offset[0]))
        return linear(input, slope, offset[0]);
  }
  SmallVector<Tensor> each;
  for (size_t index = 0; index < cases; ++index)
    each.emplace_back(DType::I32, Shape()).elements<int32_t>()[0] =
        std::clamp<int64_t>(series[index], INT32_MIN, INT32_MAX);
  return lookUp(each);
}

Value RunTimeSizes::lookUp(ArrayRef<Tensor> each) {
  if (!row) {
    for (const auto &[sizes, input, stride] : lengths) {
      Value term = linear(linear(input, 1, -sizes.least()), stride, 0);
      row = row ? builder.map<arith::AddIOp>(row, term) : term;
    }
  }
  Shape shape = each.front().shape();
  shape.insert(shape.begin(), tableRows());
  Tensor table(each.front().type(), shape);
  std::ranges::fill(table.bytes(), std::byte{0});
  for (auto [index, tensor] : llvm::enumerate(each))
    llvm::copy(tensor.bytes(), table.bytes().begin() + rowOfCase[index] * tensor.bytes().size());
  Value rows = graph::createConstant(builder, builder.getLoc(), table);
  return builder.reshape(builder.sliceFrom(rows, 0, row, 1), each.front().shape());
}

} // namespace weft
