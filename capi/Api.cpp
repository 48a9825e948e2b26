// The C functions: they check their arguments, call a Session, and turn exceptions into statuses.
#include "capi/weft.h"
#include "runtime/Messages.h"
#include "runtime/Session.h"
#include "runtime/files/Files.h"
#include "target/Limits.h"
#include "target/Spelling.h"
#include "target/Version.h"

#include <fmt/format.h>

#include <cstring>

using namespace weft;

struct WeftModel {
  Tensor file;
  Session session;
  /// Of the last run, if it succeeded.
  std::optional<Outcome> outcome;
};

namespace {

static_assert(WEFT_U8 == static_cast<int>(DType::U8) && WEFT_F32 == static_cast<int>(DType::F32));
static_assert(WEFT_FAULT == static_cast<int>(Error::Kind::Fault));

thread_local std::string lastError;

WeftStatus guard(const char *function, const std::function<void()> &work) noexcept {
  try {
    work();
    return WEFT_OK;
  } catch (...) {
    Error error = currentError();
    bool isMisuse = error.kind == Error::Kind::BadUsage;
    lastError = isMisuse ? fmt::format("{}: {}", function, error.what()) : error.what();
    return static_cast<WeftStatus>(error.kind);
  }
}

template <typename T>
T &require(T *pointer, std::string_view name) {
  if (!pointer)
    misuse("`{}` is null; pass a valid pointer", name);
  return *pointer;
}

const TensorSpec &specAt(std::span<const TensorSpec> specs, size_t index, std::string_view role) {
  if (index >= specs.size())
    misuse("there is no {0} {1}; give an index below weft_{0}_count, which is {2}", role, index,
           specs.size());
  return specs[index];
}

WeftTensor describe(const TensorSpec &spec, const Shape &shape, const void *data = nullptr) {
  auto bytes = static_cast<size_t>(product(shape) * byteWidth(spec.type));
  return {
      spec.name.c_str(), static_cast<WeftType>(spec.type), shape.size(), shape.data(), data, bytes};
}

Tensor copyOf(DType type, const Shape &shape, const void *data) {
  Tensor tensor(type, shape);
  if (!tensor.bytes().empty())
    std::memcpy(tensor.bytes().data(), &require(static_cast<const std::byte *>(data), "data"),
                tensor.bytes().size());
  return tensor;
}

Tensor copyOf(const WeftTensor &given) {
  // C lets an enum hold any int, which C++ may not load as that enum.
  unsigned code = 0;
  std::memcpy(&code, &given.type, sizeof code);
  if (code > WEFT_F32)
    misuse("{} is no WeftType; use one such as WEFT_F32", code);
  if (given.rank > maxRank)
    misuse("the rank is {}; give at most {}", given.rank, maxRank);
  auto type = static_cast<DType>(code);
  Shape shape;
  if (given.rank > 0)
    shape.assign(&require(given.shape, "shape"), given.shape + given.rank);
  int64_t bytes = byteWidth(type);
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      misuse("{} is no shape; give the tensor's sizes", formatShape(shape));
  if (static_cast<size_t>(bytes) != given.bytes)
    misuse("{} {} takes {} bytes, but `bytes` is {}; make them agree", nameOf(type),
           formatShape(shape), bytes, given.bytes);
  Tensor tensor = copyOf(type, shape, given.data);
  if (type == DType::Bool)
    for (uint8_t &element : tensor.elements<uint8_t>())
      element = element != 0;
  return tensor;
}

WeftModel *load(const Tensor &contents, const std::string &place, unsigned flags) {
  if (flags & ~WEFT_COUNT_PTX)
    misuse("the flags {:#x} are unknown; pass 0 or WEFT_COUNT_PTX", flags);
  return new WeftModel{contents, Session(contents, place, {.counters = flags == WEFT_COUNT_PTX})};
}

} // namespace

const char *weft_version() { return WEFT_VERSION; }

const char *weft_error() { return lastError.c_str(); }

WeftStatus weft_load(const char *path, unsigned flags, WeftModel **model) {
  return guard(__func__, [&] {
    require(model, "model") = nullptr;
    // A mapping would change, or fault, if someone wrote to the file.
    Tensor mapped = readFile(&require(path, "path"));
    *model = load(copyOf(DType::U8, mapped.shape(), mapped.bytes().data()), path, flags);
  });
}

WeftStatus weft_load_bytes(const void *bytes, size_t size, unsigned flags, WeftModel **model) {
  return guard(__func__, [&] {
    require(model, "model") = nullptr;
    *model = load(copyOf(DType::U8, {static_cast<int64_t>(size)}, bytes), "the model", flags);
  });
}

void weft_free(WeftModel *model) { delete model; }

WeftStatus weft_bytes(const WeftModel *model, const void **bytes, size_t *size) {
  return guard(__func__, [&] {
    std::span<const std::byte> file = require(model, "model").file.bytes();
    require(bytes, "bytes") = file.data();
    require(size, "size") = file.size();
  });
}

const char *weft_chip(const WeftModel *model) {
  return model ? model->session.chip().name.c_str() : "";
}

size_t weft_input_count(const WeftModel *model) {
  return model ? model->session.inputs().size() : 0;
}

size_t weft_output_count(const WeftModel *model) {
  return model ? model->session.outputs().size() : 0;
}

WeftStatus weft_input(const WeftModel *model, size_t index, WeftTensor *tensor) {
  return guard(__func__, [&] {
    const TensorSpec &spec = specAt(require(model, "model").session.inputs(), index, "input");
    require(tensor, "tensor") = describe(spec, spec.shape);
  });
}

WeftStatus weft_set_input(WeftModel *model, size_t index, const WeftTensor *tensor) {
  return guard(__func__, [&] {
    specAt(require(model, "model").session.inputs(), index, "input");
    model->session.setInput(index, copyOf(require(tensor, "tensor")));
  });
}

WeftStatus weft_run(WeftModel *model) {
  return guard(__func__, [&] {
    require(model, "model").outcome.reset();
    model->outcome = model->session.run();
  });
}

WeftStatus weft_output(const WeftModel *model, size_t index, WeftTensor *tensor) {
  return guard(__func__, [&] {
    const TensorSpec &spec = specAt(require(model, "model").session.outputs(), index, "output");
    const Tensor *made = model->outcome ? &model->outcome->outputs[index] : nullptr;
    require(tensor, "tensor") =
        made ? describe(spec, made->shape(), made->bytes().data()) : describe(spec, spec.shape);
  });
}

const char *weft_machine(const WeftModel *model) {
  return model && model->outcome ? model->outcome->machine.c_str() : "";
}

WeftStatus weft_counter(const WeftModel *model, const char *name, double *value) {
  return guard(__func__, [&] {
    if (!require(model, "model").outcome)
      misuse("the model has not run; call weft_run first");
    const auto &figures = model->outcome->figures;
    if (auto found = figures.find(&require(name, "name")); found != figures.end()) {
      require(value, "value") = found->second;
      return;
    }
    std::vector<std::string> names;
    for (const auto &figure : figures)
      names.push_back(figure.first);
    refuse("{} has no counter '{}'{}; ask for one of: {}", model->outcome->machine, name,
           suggest(name, names), fmt::join(names, ", "));
  });
}

const char *weft_counter_name(const WeftModel *model, size_t index) {
  if (!model || !model->outcome || index >= model->outcome->figures.size())
    return nullptr;
  return std::next(model->outcome->figures.begin(), index)->first.c_str();
}

WeftStatus weft_set_limits(int64_t trips, int64_t instructions) {
  return guard(__func__, [&] {
    if (trips < 0 || instructions < 0)
      misuse("a limit is negative; give a count, or 0 to leave it as it is");
    if (trips > 0)
      runLimits().trips = trips;
    if (instructions > 0)
      runLimits().instructions = instructions;
  });
}
