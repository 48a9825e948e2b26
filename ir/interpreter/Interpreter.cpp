#include "ir/interpreter/Interpreter.h"

#include "ir/graph/Constants.h"
#include "ir/graph/Model.h"
#include "ir/interpreter/Elementwise.h"
#include "ir/interpreter/GraphOps.h"
#include "target/Error.h"
#include "target/Limits.h"

#include "llvm/ADT/TypeSwitch.h"

namespace weft {
namespace {

bool fitsHostTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return false;
  Type element = tensor.getElementType();
  return isa<Float16Type, BFloat16Type, Float32Type>(element) ||
         (element.isSignlessInteger() &&
          llvm::is_contained({1U, 8U, 16U, 32U, 64U}, element.getIntOrFloatBitWidth()));
}

Tensor withType(const Tensor &tensor, DType type) {
  return {type, tensor.shape(), tensor.storage()};
}

using Values = DenseMap<Value, Tensor>;
using Results = SmallVector<Tensor, 1>;

Results runLoop(graph::LoopOp loop, Results carried, Values &values, Observer observe);
Results runBlock(Block &block, ArrayRef<Tensor> arguments, Observer observe = {});

/// Runs the ops of `block`, dropping each of its values after its last use. `values` holds those
/// from outside.
Results runBlock(Block &block, ArrayRef<Tensor> arguments, Values &values, Observer observe) {
  for (auto [argument, tensor] : llvm::zip_equal(block.getArguments(), arguments))
    values[argument] = withType(tensor, graph::dtypeOf(getElementTypeOrSelf(argument)));

  DenseMap<Operation *, SmallVector<Value>> dying;
  for (auto [value, user] : graph::lastUsers(block))
    dying[user].push_back(value);
  auto operandsOf = [&](Operation *op) {
    return llvm::map_to_vector<1>(op->getOperands(), [&](Value value) { return values.at(value); });
  };
  for (Operation &op : block.without_terminator()) {
    if (!canEvaluate(&op))
      refuse("{}: the reference interpreter cannot run {} on these types; give it a model from "
             "before the tile stage",
             graph::sourceName(&op), op.getName().getStringRef().str());
    auto loop = dyn_cast<graph::LoopOp>(op);
    auto fusion = dyn_cast<graph::FusionOp>(op);
    Results results = loop     ? runLoop(loop, operandsOf(&op), values, observe)
                      : fusion ? runBlock(*fusion.getBody(), operandsOf(&op), observe)
                               : evaluate(&op, operandsOf(&op));
    if (observe)
      observe(&op, operandsOf(&op), results);
    for (auto [result, tensor] : llvm::zip_equal(op.getResults(), results))
      if (!result.use_empty())
        values[result] = std::move(tensor);
    for (Value value : dying.lookup(&op))
      values.erase(value);
  }
  return operandsOf(block.getTerminator());
}

Results runBlock(Block &block, ArrayRef<Tensor> arguments, Observer observe) {
  Values values;
  return runBlock(block, arguments, values, observe);
}

Results runLoop(graph::LoopOp loop, Results carried, Values &values, Observer observe) {
  std::optional<uint64_t> trips = loop.getTrips();
  for (int64_t trip = 0; trips ? trip < *trips : carried.front().elements<uint8_t>()[0]; ++trip) {
    if (!trips)
      checkTrip(trip);
    carried = runBlock(*loop.getBody(), carried, values, observe);
  }
  return carried;
}

} // namespace

bool canEvaluate(Operation *op) {
  if (op->getNumResults() == 0 || !llvm::all_of(op->getOperandTypes(), fitsHostTensor) ||
      !llvm::all_of(op->getResultTypes(), fitsHostTensor))
    return false;
  if (auto fusion = dyn_cast<graph::FusionOp>(op))
    return llvm::all_of(fusion.getBody()->without_terminator(),
                        [](Operation &inner) { return canEvaluate(&inner); });
  return isa_and_present<graph::GraphDialect>(op->getDialect()) || isa<arith::ConstantOp>(op) ||
         interpreter::findKernel(op);
}

SmallVector<Tensor, 1> evaluate(Operation *op, ArrayRef<Tensor> operands) {
  using namespace graph;
  return TypeSwitch<Operation *, Results>(op)
      .Case<arith::ConstantOp, WeightsOp>(
          [](Value constant) { return Results{toTensor(constantElements(constant))}; })
      .Case<IotaOp, BroadcastOp, ReshapeOp, TransposeOp, SliceOp, ReverseOp, WindowOp, GatherOp,
            ConcatOp, InsertOp, ScatterOp, MatmulOp, AttentionOp, ReduceOp>(
          [&](auto graphOp) { return Results{interpreter::run(graphOp, operands)}; })
      .Case([&](FusionOp fusion) { return runBlock(*fusion.getBody(), operands); })
      .Default([&](Operation *elementwise) {
        Results results;
        for (OpResult result : elementwise->getResults()) {
          results.push_back(interpreter::allocate(result));
          interpreter::findKernel(elementwise, result.getResultNumber())(operands, results.back());
        }
        return results;
      });
}

std::vector<Tensor> interpret(func::FuncOp model, ArrayRef<Tensor> inputs, Observer observe) {
  SmallVector<Tensor, 1> results = runBlock(model.front(), inputs, observe);
  std::vector<Tensor> outputs;
  for (auto [result, spec] : llvm::zip_equal(results, graph::outputSpecs(model))) {
    // A result may share the storage of weights, which last only as long as the model.
    outputs.emplace_back(spec.type, result.shape());
    llvm::copy(result.bytes(), outputs.back().bytes().begin());
  }
  return outputs;
}

} // namespace weft
