#include "driver/buckets/Bucketing.h"

#include "driver/PlannedModel.h"
#include "driver/buckets/Masking.h"
#include "driver/buckets/Ranges.h"
#include "runtime/Cases.h"
#include "runtime/Messages.h"

#include "llvm/Support/xxhash.h"

namespace weft {
namespace {

/// Makes weights of equal bytes share them.
class WeightPool {
public:
  void share(Tensor &weights) {
    std::span<uint8_t> bytes = weights.elements<uint8_t>();
    SmallVector<Tensor, 1> &alike = byHash[llvm::xxh3_64bits({bytes.data(), bytes.size()})];
    auto *same = llvm::find_if(alike, [&](const Tensor &other) {
      return std::ranges::equal(other.bytes(), weights.bytes());
    });
    weights = same == alike.end() ? alike.emplace_back(weights) : *same;
  }

private:
  std::map<uint64_t, SmallVector<Tensor, 1>> byHash;
};

void checkTarget(const CompileOptions &options) {
  if (!options.target.empty() && options.target != referenceTarget)
    findChip(options.target);
}

std::optional<size_t> findCase(const Bucket &bucket, const NamedDims &sizes) {
  for (size_t index = 0; index < bucket.caseCount(); ++index)
    if (llvm::all_of(bucket.lengths, [&](const auto &length) {
          return length.second[index] == sizes.at(length.first);
        }))
      return index;
  return std::nullopt;
}

void noteExceptions(const MaskedBucket &masked, const NamedDims &largest) {
  if (masked.models.size() > 1)
    note("the bucket {} takes {} programs, since the ops change with the size at {}",
         formatSizes(largest), masked.models.size(), masked.fork);
  if (!masked.leftOut.empty())
    note("the bucket {} leaves out {} of its sizes, which the model refuses; at {}: {}",
         formatSizes(largest), masked.leftOut.size(), formatSizes(masked.leftOut.front()),
         masked.refusal);
}

} // namespace

Executable compileBuckets(const CompileOptions &options) {
  for (const std::string &name : llvm::make_first_range(options.buckets))
    if (options.bindings.dims.contains(name))
      misuse("'{}' has both --dim and --buckets; drop one", name);
  checkTarget(options);
  ModelImporter import = openModel(options.model);
  Executable executable;
  WeightPool pool;
  for (const NamedDims &largest : combinationsOf(options.buckets)) {
    std::unique_ptr<MLIRContext> context = createContext();
    MaskedBucket masked =
        maskBucket(import, options, casesAround(largest, options.buckets, options.model), *context);
    noteExceptions(masked, largest);
    for (auto &[module, bucket] : masked.models) {
      Executable own = Compilation(withoutBindings(options), std::move(module)).compileExecutable();
      executable.chip = std::move(own.chip);
      if (own.precision != DType::F32)
        executable.precision = own.precision;
      Program &program = executable.programs.emplace_back(std::move(own.programs.front()));
      program.bucket = std::move(bucket);
      program.weights = std::move(own.weights);
      for (Weights &weights : program.weights)
        pool.share(weights.bytes);
    }
  }
  return executable;
}

Bindings chosenBindings(const CompileOptions &options) {
  Bindings bindings = options.bindings;
  if (bindings.seenShapes.empty())
    for (const auto &[name, sizes] : options.buckets)
      bindings.dims.emplace(name, sizes.back());
  return bindings;
}

ChosenProgram::ChosenProgram(const CompileOptions &options) {
  if (options.buckets.empty()) {
    compilation.emplace(options);
    return;
  }
  checkTarget(options);
  context = createContext();
  ModelImporter import = openModel(options.model);
  CompileOptions bound = options;
  bound.bindings = chosenBindings(options);
  if (!bound.bindings.seenShapes.empty()) {
    bound.bindings.dims =
        boundDims(*importBound(import, options.model, bound.bindings, Folding::All, *context));
    bound.bindings.seenShapes.clear();
    // A name that the model lacks is refused below.
    bound.bindings = chosenBindings(bound);
  }
  const NamedDims &sizes = bound.bindings.dims;
  MaskedBucket masked =
      maskBucket(import, bound, casesAround(sizes, options.buckets, options.model), *context);
  for (MaskedModel &model : masked.models) {
    if (std::optional<size_t> found = findCase(model.bucket, sizes)) {
      index = *found;
      bucket = std::move(model.bucket);
      compilation.emplace(withoutBindings(options), std::move(model.module));
      return;
    }
  }
  // The model refuses these sizes, and says why.
  importBound(import, options.model, bound.bindings, Folding::Scalars, *context);
  fault("{}: no program serves {}", options.model, formatSizes(sizes));
}

Runnable ChosenProgram::atChosenSizes(const Runnable &padded) const {
  return atCase(padded, bucket, index);
}

} // namespace weft
