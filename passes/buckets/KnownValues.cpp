#include "passes/buckets/KnownValues.h"

#include "ir/graph/Constants.h"
#include "ir/interpreter/Interpreter.h"
#include "target/Corner.h"

namespace weft {
namespace {

using namespace graph;

/// Enough for arithmetic on shapes.
constexpr int64_t mostFoldedElements = 64;
constexpr int64_t mostTableBytes = int64_t{1} << 28;

bool isSame(const Tensor &a, const Tensor &b) {
  return a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

bool allSame(ArrayRef<Tensor> tensors) {
  return llvm::all_of(tensors, [&](const Tensor &each) { return isSame(each, tensors.front()); });
}

Tensor inShape(const Tensor &tensor, ArrayRef<int64_t> shape) {
  Tensor resized(tensor.type(), shape.vec());
  std::ranges::fill(resized.bytes(), std::byte{0});
  copyCorner(tensor, resized);
  return resized;
}

/// The tensor that has each of `tensors` as its corner, if there is one.
std::optional<Tensor> overlay(ArrayRef<Tensor> tensors, ArrayRef<int64_t> shape) {
  Tensor whole = inShape(tensors.front(), shape);
  for (const Tensor &each : tensors)
    copyCorner(each, whole);
  auto isCorner = [&](const Tensor &each) { return isSame(inShape(whole, each.shape()), each); };
  return llvm::all_of(tensors, isCorner) ? std::optional(whole) : std::nullopt;
}

} // namespace

void KnownValues::visit(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumRegions() != 0)
    return;
  Value result = op->getResult(0);
  if (constantElements(result)) {
    Tensors each = llvm::map_to_vector<1>(versions.contentsOf(op), toTensor);
    values[result] = std::move(each);
    return;
  }
  auto isFixed = [](ArrayRef<Series> all) {
    return llvm::all_of(all, std::mem_fn(&Series::isFixed));
  };
  auto isSmall = [&](Value value) {
    return product(shapeOf(value)) <= mostFoldedElements && isFixed(versions.extentsOf(value));
  };
  size_t count = 1;
  for (Value operand : op->getOperands()) {
    if (!contains(operand) || !isSmall(operand))
      return;
    count = std::max(count, values[operand].size());
  }
  // An iota of several dimensions is part of a mask, which is cheaper to compute than to load.
  if (!isSmall(result) || !isFixed(versions.parametersOf(op)) || !canEvaluate(op) ||
      (isa<IotaOp>(op) && shapeOf(result).size() > 1))
    return;
  Tensors each;
  for (size_t index = 0; index < count; ++index) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return inCase(operand, index, versions.extentsOf(operand));
    });
    each.push_back(evaluate(op, operands).front());
  }
  if (allSame(each))
    each.truncate(1);
  values[result] = std::move(each);
}

Tensor KnownValues::inCase(Value value, size_t index, ArrayRef<Series> extents) const {
  const Tensors &each = values.at(value);
  const Tensor &stored = each[each.size() == 1 ? 0 : index];
  if (stored.shape().size() == extents.size())
    return stored;
  Shape shape;
  for (const Series &extent : extents)
    shape.push_back(extent[index]);
  Tensor repeated(stored.type(), shape);
  for (int64_t element = 0; element < repeated.size(); ++element)
    llvm::copy(stored.bytes(), repeated.bytes().begin() + element * stored.bytes().size());
  return repeated;
}

std::optional<Series> KnownValues::numberIn(Value scalar) const {
  if (!contains(scalar))
    return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Tensor &each : values.at(scalar))
    numbers.push_back(each.elements<int32_t>().front());
  return Series(std::move(numbers));
}

FailureOr<Value> KnownValues::materialise(Value value, RunTimeSizes &sizes) const {
  TensorBuilder builder(value.getDefiningOp());
  ArrayRef<int64_t> shape = shapeOf(value);
  const Tensors &stored = values.at(value);
  if (llvm::all_of(stored, [](const Tensor &each) { return each.shape().empty(); }) &&
      stored.size() > 1)
    return builder.spread(sizes.lookUp(stored), shape);
  if (stored.size() == 1) {
    ElementsAttr own = constantElements(value);
    if (auto splat = dyn_cast_if_present<SplatElementsAttr>(own);
        splat && own.getType() != value.getType())
      return builder.splat(splat.getSplatValue<Attribute>(), shape);
    return own ? value : createConstant(builder, value.getLoc(), stored.front());
  }

  Extents extents = versions.extentsOf(value);
  if (product(shape) * byteWidth(stored.front().type()) > mostTableBytes / sizes.tableRows())
    return emitError(value.getLoc())
           << "this constant of shape " << formatShape(shape) << " has other values at each size, "
           << "and a table of them is too large; compute it with ops, or give narrower buckets";
  Tensors each;
  for (size_t index = 0; index < stored.size(); ++index)
    each.push_back(inCase(value, index, extents));
  if (std::optional<Tensor> whole = overlay(each, shape))
    return createConstant(builder, value.getLoc(), *whole);
  for (Tensor &tensor : each)
    tensor = inShape(tensor, shape);
  return sizes.lookUp(each);
}

} // namespace weft
