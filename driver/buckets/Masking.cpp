#include "driver/buckets/Masking.h"

#include "driver/Diagnostics.h"
#include "driver/PlannedModel.h"
#include "driver/buckets/Ranges.h"
#include "frontend/GraphBuilder.h"
#include "ir/graph/Constants.h"
#include "passes/buckets/MaskPadding.h"
#include "passes/graph/InferShapes.h"

#include "mlir/IR/DialectResourceBlobManager.h"

namespace weft {
namespace {

/// Enough for ops that take one more step each time that the size doubles.
constexpr size_t mostForms = 24;

struct Form {
  OwningOpRef<ModuleOp> module;
  Versions versions;
};

/// The context would keep each import's weights to the end.
void releaseWeights(ModuleOp module, const Versions &versions) {
  module.walk([&](graph::WeightsOp op) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    if (resource && !versions.keeps(resource))
      resource.getRawHandle().getResource()->setBlob(AsmResourceBlob());
  });
}

std::string describeOp(Operation *op, const std::string &path) {
  std::string place = describePlace(op->getLoc());
  return place.empty() ? path : place;
}

MaskedModel merge(Form form, const std::string &path) {
  FailureOr<Bucket> bucket;
  refuseOnFailure(form.module->getContext(), path, [&] {
    bucket = maskPadding(std::move(form.versions));
    return LogicalResult(bucket);
  });
  Builder builder(*form.module);
  NamedAttrList dims((*form.module)->getAttrOfType<DictionaryAttr>(graph::boundDimsAttr));
  for (const auto &[name, sizes] : bucket->lengths)
    dims.set(name, builder.getI64IntegerAttr(std::ranges::max(sizes)));
  (*form.module)->setAttr(graph::boundDimsAttr, builder.getDictionaryAttr(dims));
  return {std::move(form.module), std::move(*bucket)};
}

/// Binding a bucketed dimension is a --dim to the front ends, but not to the user.
std::string blameBuckets(std::string message, const NamedDims &sizes) {
  for (const std::string &name : llvm::make_first_range(sizes))
    for (const std::string &mention : {"--dim names '" + name + "'", "--dim=" + name + "="})
      if (size_t at = message.find(mention); at != std::string::npos)
        message.replace(at, std::strlen("--dim"), "--buckets");
  return message;
}

} // namespace

OwningOpRef<ModuleOp> importBound(const ModelImporter &import, const std::string &path,
                                  const Bindings &bindings, Folding folding, MLIRContext &context) {
  OwningOpRef<ModuleOp> module = import(bindings, folding, context);
  // Weft's own IR is only parsed.
  if (bindings.dims.empty() || !std::ranges::includes(boundDims(*module), bindings.dims))
    runPasses(*module, path, [&](OpPassManager &all) { all.addPass(createInferShapes(bindings)); });
  return module;
}

MaskedBucket maskBucket(const ModelImporter &import, const CompileOptions &options,
                        std::span<const NamedDims> cases, MLIRContext &context) {
  MaskedBucket masked;
  std::vector<Form> forms;
  for (const NamedDims &sizes : cases) {
    Bindings bindings = options.bindings;
    for (const auto &[name, size] : sizes)
      bindings.dims[name] = size;
    OwningOpRef<ModuleOp> module;
    try {
      module = importBound(import, options.model, bindings, Folding::Scalars, context);
    } catch (const Error &error) {
      if (error.kind != Error::Kind::BadInput)
        throw;
      if (masked.leftOut.empty())
        masked.refusal = blameBuckets(error.what(), sizes);
      masked.leftOut.push_back(sizes);
      continue;
    }

    func::FuncOp model = requireModel(*module, options.model);
    Operation *differing = nullptr;
    auto same = llvm::find_if(forms, [&](Form &form) {
      differing = form.versions.add(model, sizes);
      return !differing;
    });
    if (same != forms.end()) {
      releaseWeights(*module, same->versions);
      continue;
    }
    if (forms.size() == 1)
      masked.fork = describeOp(differing, options.model);
    if (forms.size() == mostForms)
      refuse("{}: cannot mask the padding of this op, which is built of other ops at almost every "
             "size up to {}; rewrite it, or compile for each size with --dim",
             describeOp(differing, options.model), formatSizes(cases.front()));
    forms.push_back({std::move(module), Versions(model, sizes)});
  }
  if (forms.empty())
    refuse("{}", masked.refusal);
  for (Form &form : forms)
    masked.models.push_back(merge(std::move(form), options.model));
  return masked;
}

} // namespace weft
