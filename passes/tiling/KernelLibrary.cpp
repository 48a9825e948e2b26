#include "passes/tiling/KernelLibrary.h"

#include "ir/graph/Model.h"
#include "passes/Settings.h"
#include "passes/tiling/BlockChoice.h"
#include "passes/tiling/KernelEmitter.h"

namespace weft {
namespace {

using namespace graph;

bool computeTheSame(FusionOp a, FusionOp b) {
  return a.getLoops() == b.getLoops() && a.getSummed() == b.getSummed() &&
         a.getPositions() == b.getPositions() &&
         OperationEquivalence::isRegionEquivalentTo(&a.getRegion(), &b.getRegion(),
                                                    OperationEquivalence::IgnoreLocations);
}

llvm::hash_code hashOf(Block &body) {
  DenseMap<Value, size_t> numbers;
  auto numberOf = [&](Value value) {
    return llvm::hash_value(numbers.try_emplace(value, numbers.size()).first->second);
  };
  llvm::hash_code hash = 0;
  for (Operation &op : body)
    hash = llvm::hash_combine(
        hash, OperationEquivalence::computeHash(&op, numberOf, numberOf,
                                                OperationEquivalence::IgnoreLocations));
  return hash;
}

/// "jit(f)/dense/dot_general" gives "dot_general".
std::string identifierFor(StringRef source) {
  source = source.rtrim('/');
  source = source.substr(source.rfind('/') + 1).drop_until(llvm::isAlpha).take_front(40);
  std::string identifier = source.empty() ? "kernel" : source.str();
  std::replace_if(identifier.begin(), identifier.end(), std::not_fn(llvm::isAlnum), '_');
  return identifier;
}

/// The positions of the inputs that `program` reads; of equal inputs, the first.
SmallVector<unsigned> inputsRead(FusionOp fusion, const ElementProgram &program) {
  DenseSet<Value> unlisted;
  for (const Access *access : program.accesses())
    unlisted.insert(access->tensor);
  SmallVector<unsigned> positions;
  for (auto [position, input] : llvm::enumerate(fusion.getInputs()))
    if (unlisted.erase(input))
      positions.push_back(position);
  return positions;
}

} // namespace

FailureOr<SmallVector<KernelUse>> KernelLibrary::kernelsFor(FusionOp fusion, bool inPlace) {
  OpBuilder builder(model);
  OperandRange inputs = fusion.getInputs();
  Type type = builder.getFunctionType(inputs.getTypes(), fusion.getResultTypes());
  auto &alike = compiled[{type, hashOf(*fusion.getBody())}];
  for (const Compiled &earlier : alike)
    if (earlier.inPlace == inPlace && computeTheSame(earlier.fusion, fusion))
      return earlier.kernels;

  FailureOr<std::vector<ElementProgram>> programs = elementPrograms(fusion);
  if (failed(programs))
    return failure();
  auto wanted = model->getParentOp()->getAttrOfType<DenseI64ArrayAttr>(blocksAttr);
  SmallVector<KernelUse> kernels;
  for (const ElementProgram &program : ArrayRef(*programs).drop_front(inPlace)) {
    std::optional<Schedule> schedule =
        chooseSchedule(program, backend, chip, wanted ? wanted.asArrayRef() : ArrayRef<int64_t>());
    if (!schedule)
      return emitError(fusion.getLoc())
             << "even the smallest blocks of this kernel do not fit in the on-chip memory of "
             << chip.name << "; choose a chip with more";
    SmallVector<unsigned> read = inputsRead(fusion, program);
    auto tensors = llvm::map_to_vector(read, [&](unsigned position) { return inputs[position]; });
    llvm::append_range(tensors, fusion.getResults());
    std::string name = identifierFor(sourceName(fusion)) + "_" + std::to_string(kernelCount++);
    kernels.push_back(
        {emitKernel(builder, fusion.getLoc(), name, program, *schedule, tensors), read});
    explainBlock(kernels.back().kernel, *schedule, backend, chip);
    backend.annotate(kernels.back().kernel, chip, schedule->profile, schedule->block);
  }
  // Kernels made for a repeated input would not tell two different ones apart.
  if (DenseSet<Value>(llvm::from_range, inputs).size() == inputs.size())
    alike.push_back({fusion, inPlace, kernels});
  return kernels;
}

} // namespace weft
