#include "driver/Compilation.h"

#include "driver/Diagnostics.h"
#include "driver/PlannedModel.h"
#include "driver/Registry.h"
#include "frontend/Import.h"
#include "ir/graph/Model.h"
#include "ir/interpreter/Interpreter.h"
#include "passes/CoreLimit.h"
#include "passes/WantedBlocks.h"
#include "runtime/Messages.h"

namespace weft {
namespace {

const DialectRegistry &weftRegistry() {
  static const DialectRegistry registry = [] {
    DialectRegistry registry;
    registerWeft(registry);
    return registry;
  }();
  return registry;
}

DType narrowestFloatIn(ModuleOp module, DType precision) {
  auto consider = [&](Type type) {
    Type element = getElementTypeOrSelf(type);
    if (element.isBF16() || (element.isF16() && precision != DType::BF16))
      precision = element.isBF16() ? DType::BF16 : DType::F16;
  };
  module.walk([&](Operation *op) { llvm::for_each(op->getOperandTypes(), consider); });
  return precision;
}

/// Reads "128x256x64" or "8x1024".
SmallVector<int64_t> parseBlocks(StringRef text) {
  SmallVector<int64_t> sizes;
  for (StringRef part : llvm::split(text, 'x'))
    if (part.getAsInteger(10, sizes.emplace_back()))
      sizes.back() = 0;
  if (sizes.size() < 2 || sizes.size() > 3 || *llvm::min_element(sizes) < 1)
    misuse("--blocks={}: this is no block shape; give ROWSxCOLUMNSxDEPTH for contractions, as in "
           "128x256x64, or ROWSxCOLUMNS for the other kernels",
           text.str());
  return sizes;
}

} // namespace

std::unique_ptr<MLIRContext> createContext() {
  auto context = std::make_unique<MLIRContext>(weftRegistry(), MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

func::FuncOp requireModel(ModuleOp module, std::string_view place) {
  func::FuncOp model;
  refuseOnFailure(module.getContext(), place,
                  [&] { return success((model = graph::findModel(module)) != nullptr); });
  return model;
}

Compilation::Compilation(CompileOptions compileOptions)
    : options(std::move(compileOptions)), ownContext(createContext()), context(*ownContext) {
  // A misspelt target is reported before a large model is read.
  findNamedChip();
  module = importModel(options.model, options.bindings, context);
  start();
}

Compilation::Compilation(CompileOptions compileOptions, OwningOpRef<ModuleOp> imported)
    : options(std::move(compileOptions)), context(*imported->getContext()),
      module(std::move(imported)) {
  findNamedChip();
  start();
}

void Compilation::findNamedChip() {
  if (!options.target.empty() && options.target != referenceTarget)
    chip = findChip(options.target);
}

void Compilation::start() {
  model = requireModel(*module, options.model);
  choosePrecision();
  narrowestFloat = narrowestFloatIn(*module, getPrecision());
  resume();
  chooseChip();
  if (options.blocks.empty())
    return;
  (*module)->setAttr(blocksAttr, DenseI64ArrayAttr::get(&context, parseBlocks(options.blocks)));
  if (stage >= Stage::Tile)
    refuse("{}: its kernels have their blocks already; drop --blocks, or start from the model",
           options.model);
}

void Compilation::choosePrecision() {
  if (!(*module)->hasAttr(precisionAttr)) {
    options.precision = getPrecision();
    return;
  }
  auto name = (*module)->getAttrOfType<StringAttr>(precisionAttr);
  std::optional<DType> recorded = findPrecision(name ? name.getValue() : "");
  if (!recorded)
    refuse(R"({}: {} is unknown; make it "bf16" or "f32")", options.model, precisionAttr.str());
  if (options.precision && options.precision != recorded)
    refuse("{}: it is past cast-bf16 at {}, not {}; drop --precision, or start from the IR after "
           "simplify",
           options.model, name.str(), nameOf(getPrecision()));
  options.precision = recorded;
}

void Compilation::resume() {
  Stage last = lastStageRun(model);
  if (last >= Stage::Tile) {
    const auto &[dims, shapes, seenShapes] = options.bindings;
    if (!shapes.empty() || !std::ranges::includes(boundDims(*module), dims))
      refuse("{}: its kernels have fixed shapes; drop --dim and --shape, or start from the model",
             options.model);
  } else if (last > Stage::InferShapes) {
    // This checks the flags, and whatever was edited by hand.
    run(Stage::InferShapes);
  }
  if (last == Stage::PlanMemory)
    refuseOnFailure(&context, options.model, [&] { return verifyPlan(model); });
  stage = last;
}

void Compilation::chooseChip() {
  if (options.target == referenceTarget)
    return;
  auto recorded = (*module)->getAttrOfType<StringAttr>(graph::targetAttr);
  if (!chip) {
    options.target = recorded ? recorded.str() : "systolic";
    chip = findChip(options.target);
  } else if (recorded && stage >= Stage::AssignLayouts &&
             findChip(recorded.str()).description != chip->description) {
    refuse("{}: its layouts are for {}, not {}; drop --target, or start from the IR after fuse",
           options.model, recorded.str(), options.target);
  }
  // Kernels written by hand may leave the target to the command line.
  if (stage >= Stage::AssignLayouts)
    (*module)->setAttr(graph::targetAttr, StringAttr::get(&context, options.target));

  // The executable's chip has all its cores, so only the flag may set a limit.
  (*module)->removeAttr(coresAttr);
  if (options.cores) {
    limitCores(*chip, *options.cores);
    (*module)->setAttr(coresAttr, Builder(&context).getI64IntegerAttr(*options.cores));
  }
  if (options.operandsInVmem && !chip->systolic())
    refuse("{} has no VMEM; drop --operands, or choose --target=systolic", chip->name);
}

const Chip &Compilation::getChip() const {
  if (!chip)
    misuse("the reference target only interprets, and has no layouts, "
           "code or times; choose --target=systolic or cuda");
  return *chip;
}

void Compilation::run(Stage next) {
  if (next == Stage::AssignLayouts)
    getChip();
  if (std::unique_ptr<Pass> pass = createStagePass(next, options))
    runPasses(*module, options.model, [&](OpPassManager &all) { all.addPass(std::move(pass)); });
  if (next == Stage::CastBf16)
    (*module)->setAttr(precisionAttr, StringAttr::get(&context, nameOf(getPrecision())));
  model = graph::findModel(*module);
  stage = next;
}

void Compilation::runThrough(Stage last) {
  while (stage < last)
    run(static_cast<Stage>(static_cast<int>(stage) + 1));
}

Runnable Compilation::interpretAfter(Stage last) {
  if (stage >= Stage::Tile)
    refuse(
        "{}: the reference interpreter cannot run kernels; give it IR from before the tile stage",
        options.model);
  runThrough(last);
  return {graph::inputSpecs(model), graph::outputSpecs(model), narrowestFloat,
          [this](std::span<const Tensor> inputs) {
            return Outcome{interpret(model, {inputs.data(), inputs.size()}),
                           "the reference interpreter"};
          }};
}

Program Compilation::compileProgram() {
  runThrough(Stage::PlanMemory);
  Program program = describeProgram(model);
  const Backend &backend = backendLookup(options.operandsInVmem)(getChip());
  runPasses(*module, options.model, [&](OpPassManager &all) { backend.addLoweringPasses(all); });
  refuseOnFailure(&context, options.model, [&] { return backend.emit(*module, *chip, program); });
  return program;
}

Executable Compilation::compileExecutable() {
  runThrough(Stage::PlanMemory);
  Executable executable{getChip(), narrowestFloat, packWeights(model)};
  executable.programs.push_back(compileProgram());
  return executable;
}

} // namespace weft
