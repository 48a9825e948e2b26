#include "passes/buckets/Versions.h"

#include "ir/graph/Constants.h"

#include "mlir/IR/TypeUtilities.h"

namespace weft {
namespace {

using namespace graph;

bool isConstant(Operation *op) { return isa<arith::ConstantOp, WeightsOp>(op); }

/// The results of `op`, and the arguments of its body.
SmallVector<Value> valuesDefinedBy(Operation *op) {
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  return values;
}

SmallVector<int64_t> parameters(Operation *op) {
  if (auto slice = dyn_cast<SliceOp>(op))
    return to_vector(llvm::concat<const int64_t>(slice.getFrom(), slice.getStep()));
  if (auto window = dyn_cast<WindowOp>(op))
    return to_vector(llvm::concat<const int64_t>(window.getStride(), window.getDilation()));
  if (auto loop = dyn_cast<LoopOp>(op); loop && loop.getTrips())
    return {static_cast<int64_t>(*loop.getTrips())};
  return {};
}

/// The attributes that are neither parameters nor implied by shapes.
SmallVector<Attribute, 2> fixedAttributes(Operation *op) {
  if (auto function = dyn_cast<func::FuncOp>(op))
    return {function.getArgAttrsAttr(), function.getResAttrsAttr()};
  if (auto gather = dyn_cast<GatherOp>(op))
    return {gather.getDimsAttr()};
  if (isConstant(op) || isa<SliceOp, WindowOp, LoopOp>(op))
    return {};
  return {op->getAttrDictionary()};
}

bool isSameBlob(ElementsAttr a, ElementsAttr b) {
  auto left = dyn_cast<DenseResourceElementsAttr>(a),
       right = dyn_cast<DenseResourceElementsAttr>(b);
  return left && right && a.getType() == b.getType() &&
         (left.getData().data() == right.getData().data() || left.getData() == right.getData());
}

} // namespace

Versions::Versions(func::FuncOp first, const NamedDims &sizes)
    : function(first), form(formOf(first)) {
  record(form, sizes);
}

Versions::Form Versions::formOf(func::FuncOp version) {
  Form form;
  DenseMap<Value, uintptr_t> numbering;
  auto addHandle = [&](auto handle) {
    form.tokens.push_back(reinterpret_cast<uintptr_t>(handle.getAsOpaquePointer()));
  };
  version.walk<WalkOrder::PreOrder>([&](Operation *op) {
    SmallVector<Value> defined = valuesDefinedBy(op);
    form.tokens.insert(form.tokens.end(),
                       {op->getNumOperands(), defined.size(), parameters(op).size()});
    // A constant may be an attribute at one size and a blob at another.
    if (!isConstant(op))
      addHandle(op->getName());
    llvm::for_each(fixedAttributes(op), addHandle);
    for (Value operand : op->getOperands())
      form.tokens.push_back(numbering.lookup(operand));
    for (Value value : defined) {
      numbering.try_emplace(value, numbering.size());
      addHandle(getElementTypeOrSelf(value));
      form.tokens.push_back(shapeOf(value).size());
    }
    form.ops.emplace_back(op, form.tokens.size());
  });
  return form;
}

Operation *Versions::add(func::FuncOp version, const NamedDims &sizes) {
  Form other = formOf(version);
  if (other.tokens == form.tokens) {
    record(other, sizes);
    return nullptr;
  }
  size_t same = std::ranges::mismatch(other.tokens, form.tokens).in1 - other.tokens.begin();
  auto differing = llvm::find_if(other.ops, [&](auto op) { return op.second > same; });
  return differing == other.ops.end() ? version.getOperation() : differing->first;
}

void Versions::record(const Form &version, const NamedDims &sizes) {
  SmallVector<int64_t> numbers;
  for (Operation *op : llvm::make_first_range(version.ops)) {
    for (Value value : valuesDefinedBy(op)) {
      if (cases == 0)
        shapeSlots[value] = numbers.size();
      llvm::append_range(numbers, shapeOf(value));
    }
    if (cases == 0)
      parameterSlots[op] = numbers.size();
    llvm::append_range(numbers, parameters(op));
    if (isConstant(op))
      numbers.push_back(identify(constantElements(op->getResult(0)), numbers.size()));
  }
  append(numbers);
  for (const auto &[name, size] : sizes)
    lengths[name].push_back(size);
}

int64_t Versions::identify(ElementsAttr elements, size_t slot) {
  if (auto splat = dyn_cast<SplatElementsAttr>(elements); splat && !splat.empty())
    elements = splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>()));
  // Each import makes blobs of its own.
  if (int64_t last = cases > 0 ? columns[columnOf[slot]].back() : -1;
      last >= 0 && isSameBlob(contents.begin()[last].second, elements))
    return last;
  auto *entry = contents.try_emplace(elements, elements).first;
  return entry - contents.begin();
}

void Versions::append(ArrayRef<int64_t> numbers) {
  columnOf.resize(numbers.size());
  std::map<std::pair<unsigned, int64_t>, unsigned> branches;
  for (auto [column, number] : llvm::zip_equal(columnOf, numbers)) {
    if (columns[column].size() == cases)
      columns[column].push_back(number);
    if (columns[column].back() == number)
      continue;
    auto [branch, isNew] = branches.try_emplace({column, number}, columns.size());
    if (isNew) {
      columns.push_back(columns[column]);
      columns.back().back() = number;
    }
    column = branch->second;
  }
  ++cases;
}

Extents Versions::extentsOf(Value value) const {
  Extents extents;
  for (size_t dim = 0; dim < shapeOf(value).size(); ++dim)
    extents.push_back(extentOf(value, dim));
  return extents;
}

SmallVector<Series> Versions::parametersOf(Operation *op) const {
  SmallVector<Series> all;
  for (size_t index = 0, count = parameters(op).size(); index < count; ++index)
    all.push_back(series(parameterSlots.at(op) + index));
  return all;
}

SmallVector<ElementsAttr> Versions::contentsOf(Operation *constant) const {
  Series positions = series(parameterSlots.at(constant));
  SmallVector<ElementsAttr> each;
  for (size_t index = 0; index < (positions.isFixed() ? 1 : cases); ++index)
    each.push_back(contents.begin()[positions[index]].second);
  return each;
}

} // namespace weft
