#include "runtime/Cases.h"

#include "runtime/Inputs.h"
#include "target/Corner.h"
#include "target/Error.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft {
namespace {

using Dims = std::map<std::string, int64_t>;

void resizeTo(std::vector<TensorSpec> &specs, std::span<const VaryingDim> varying, size_t index) {
  for (const auto &[position, dim, sizes] : varying)
    specs[position].shape[dim] = sizes[index];
}

/// The inputs that users give.
std::vector<TensorSpec> givenInputs(const Runnable &padded, const Bucket &bucket) {
  return {padded.inputs.begin(), padded.inputs.end() - std::ssize(bucket.lengths)};
}

/// Padding is NaN, -1 or true, so that a leak shows in the results.
Tensor inShape(const Tensor &tensor, const Shape &shape) {
  if (tensor.shape() == shape)
    return tensor;
  Tensor resized(tensor.type(), shape);
  std::ranges::fill(resized.bytes(), tensor.type() == DType::Bool ? std::byte{1} : std::byte{0xff});
  copyCorner(tensor, resized);
  return resized;
}

/// Such as "batch from 1 to 8 and sequence from 1 to 128".
std::string describeServed(std::span<const Candidate> candidates) {
  std::map<std::string, std::vector<int64_t>> served;
  for (const Candidate &candidate : candidates)
    for (const auto &[name, sizes] : candidate.bucket->lengths)
      served[name].insert(served[name].end(), sizes.begin(), sizes.end());
  std::vector<std::string> ranges;
  ranges.reserve(served.size());
  for (const auto &[name, sizes] : served)
    ranges.push_back(
        fmt::format("{} from {} to {}", name, std::ranges::min(sizes), std::ranges::max(sizes)));
  return fmt::to_string(fmt::join(ranges, " and "));
}

/// How far a case is from what is asked for. The least is the best.
struct Misfit {
  /// Summed over the inputs' dimensions.
  int64_t distance = 0;
  int64_t smallness = 0;

  auto operator<=>(const Misfit &) const = default;
};

int64_t distanceBetween(const Shape &a, const Shape &b) {
  int64_t distance = a.size() == b.size() ? 0 : 1;
  for (size_t dim = 0; dim < std::min(a.size(), b.size()); ++dim)
    distance += std::min<int64_t>(std::abs(a[dim] - b[dim]), INT32_MAX);
  return distance;
}

/// The candidate's best case among those that have `dims`.
std::optional<std::pair<Misfit, size_t>> bestCase(const Candidate &candidate, const Dims &dims,
                                                  const TensorFile *inputs) {
  const Bucket &bucket = *candidate.bucket;
  std::vector<TensorSpec> specs = givenInputs(candidate.padded, bucket);
  std::vector<std::pair<size_t, const Shape *>> given;
  if (inputs)
    for (const NamedTensor &input : inputs->tensors)
      given.emplace_back(findSpec(specs, input.name, "input", inputs->path), &input.tensor.shape());

  std::optional<std::pair<Misfit, size_t>> best;
  Dims own = candidate.dims;
  for (size_t index = 0; index < bucket.caseCount(); ++index) {
    Misfit misfit;
    for (const auto &[name, sizes] : bucket.lengths)
      misfit.smallness -= own[name] = sizes[index];
    if (!std::ranges::includes(own, dims))
      continue;
    resizeTo(specs, bucket.inputs, index);
    for (auto [position, shape] : given)
      misfit.distance += distanceBetween(specs[position].shape, *shape);
    if (!best || misfit < best->first)
      best = {misfit, index};
  }
  return best;
}

} // namespace

Dims lengthsAt(const Bucket &bucket, size_t index) {
  Dims lengths;
  for (const auto &[name, sizes] : bucket.lengths)
    lengths[name] = sizes[index];
  return lengths;
}

Runnable atCase(const Runnable &padded, const Bucket &bucket, size_t index) {
  if (bucket.lengths.empty())
    return padded;
  Runnable exact{givenInputs(padded, bucket), padded.outputs, padded.precision};
  resizeTo(exact.inputs, bucket.inputs, index);
  resizeTo(exact.outputs, bucket.outputs, index);
  std::vector<std::string> sizes;
  for (const auto &[name, each] : bucket.lengths)
    sizes.push_back(fmt::format("{}={} padded to {}", name, each[index], std::ranges::max(each)));

  exact.run = [padded, sizes, lengths = lengthsAt(bucket, index),
               outputs = exact.outputs](std::span<const Tensor> given) {
    std::vector<Tensor> inputs;
    for (size_t position = 0; position < given.size(); ++position)
      inputs.push_back(inShape(given[position], padded.inputs[position].shape));
    for (const auto &[name, length] : lengths)
      inputs.emplace_back(DType::I32, Shape()).elements<int32_t>()[0] =
          static_cast<int32_t>(length);
    Outcome outcome = padded.run(inputs);
    for (size_t position = 0; position < outputs.size(); ++position)
      outcome.outputs[position] = inShape(outcome.outputs[position], outputs[position].shape);
    outcome.machine += fmt::format(" ({})", fmt::join(sizes, ", "));
    return outcome;
  };
  return exact;
}

Runnable chooseCase(std::span<const Candidate> candidates, const Dims &dims,
                    const TensorFile *inputs, std::string_view place) {
  const Candidate *chosen = nullptr;
  std::pair<Misfit, size_t> best;
  for (const Candidate &candidate : candidates) {
    auto own = bestCase(candidate, dims, inputs);
    if (own && (!chosen || own->first < best.first)) {
      chosen = &candidate;
      best = *own;
    }
  }
  std::string served = describeServed(candidates);
  if (!chosen)
    refuse("{}: it was not compiled for these --dim values{}; drop them, or compile it again",
           place, served.empty() ? "" : ", but for " + served);
  Runnable model = atCase(chosen->padded, *chosen->bucket, best.second);
  // Without buckets, running the nearest program says which input is wrong.
  if (best.first.distance == 0 || served.empty())
    return model;
  for (const NamedTensor &input : inputs->tensors) {
    const TensorSpec &spec = model.inputs[findSpec(model.inputs, input.name, "input", place)];
    if (spec.shape != input.tensor.shape())
      refuse("{}: input '{}' has shape {}, and the nearest that {} takes with the other inputs is "
             "{}; it serves {}, so give shapes within that, or compile it with other buckets",
             inputs->path, spec.name, formatShape(input.tensor.shape()), place,
             formatShape(spec.shape), served);
  }
  return model;
}

} // namespace weft
