// The signatures and numbers here follow cuda.h, and on purpose share nothing with Weft's Driver.h.
#include "test/runtime/cuda/StandInDriver.h"

#include "runtime/ptx/Interpreter.h"
#include "target/Error.h"

#include <deque>
#include <functional>

weft::StandInDriver weft::standInDriver;

namespace {

enum Result {
  Success = 0,
  InvalidValue = 1,
  InvalidContext = 201,
  InvalidPtx = 218,
  IllegalAddress = 700
};

struct Function {
  std::string name;
  int maxDynamicSharedBytes = 48 << 10;
};

constexpr uint64_t allocationAddress = 0x7f0000000000;

weft::StandInDriver &state = weft::standInDriver;
thread_local void *currentContext = nullptr;
std::optional<weft::ptx::Interpreter> interpreter;
std::map<std::string, Function> functions;
std::vector<std::byte> memory;
std::vector<weft::TensorMap> tensorMaps;
/// Only chains of kernels are accepted.
using Graph = std::deque<weft::Launch>;
std::deque<Graph> graphs;
/// A trap shows only at the next synchronisation.
bool trapped = false;

/// Records a call, and runs `body` unless the call is to fail.
int call(const char *name, const std::function<int()> &body) {
  auto failure = state.failures.find(state.calls.size());
  state.calls.emplace_back(name);
  return failure == state.failures.end() ? body() : failure->second;
}

int callInContext(const char *name, const std::function<int()> &body) {
  return call(name, [&] { return currentContext ? body() : InvalidContext; });
}

template <typename T>
int give(T *place, std::type_identity_t<T> value) {
  *place = value;
  return Success;
}

int acquire(void **handle) {
  ++state.liveResources;
  return give(handle, &state);
}

int release() {
  --state.liveResources;
  return Success;
}

/// What the stand-in makes of a CUtensorMap.
using MapIndex = size_t;

struct KernelNodeParameters {
  Function *function;
  unsigned gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes;
  void **parameters, **extra;
};

/// Every kernel under test has two pointers, and then `tensorMapsPerKernel` maps.
weft::Launch launchOf(const KernelNodeParameters &node) {
  weft::Launch launch{.kernel = node.function->name,
                      .grid = node.gridX,
                      .threads = node.blockX,
                      .sharedBytes = node.sharedBytes};
  for (void *parameter : std::span(node.parameters, 2))
    launch.buffers.push_back(*static_cast<uint64_t *>(parameter) - allocationAddress);
  for (void *parameter : std::span(node.parameters + 2, state.tensorMapsPerKernel))
    launch.tensorMaps.push_back(tensorMaps.at(*static_cast<MapIndex *>(parameter)));
  return launch;
}

int create(Graph **handle, Graph graph) {
  ++state.liveResources;
  return give(handle, &graphs.emplace_back(std::move(graph)));
}

int loadModule(void **module, const char *image, std::map<int, void *> options) {
  state.image = image;
  try {
    interpreter.emplace(image);
  } catch (const weft::Error &error) {
    snprintf(static_cast<char *>(options[5]), reinterpret_cast<size_t>(options[6]), "%s",
             error.what());
    return InvalidPtx;
  }
  functions.clear();
  return acquire(module);
}

} // namespace

extern "C" {

int cuGetErrorName(int error, const char **name) {
  static const std::map<int, const char *> names = {{100, "CUDA_ERROR_NO_DEVICE"},
                                                    {218, "CUDA_ERROR_INVALID_PTX"},
                                                    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
                                                    {700, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
  return names.contains(error) ? give(name, names.at(error)) : InvalidValue;
}

int cuInit(unsigned flags) {
  currentContext = nullptr;
  trapped = false;
  return call(__func__, [&] { return flags ? InvalidValue : Success; });
}

int cuDeviceGetCount(int *count) {
  return call(__func__, [&] { return give(count, state.devices); });
}

int cuDeviceGet(int *device, int ordinal) {
  return call(__func__, [&] { return give(device, ordinal); });
}

int cuDeviceGetName(char *name, int length, int) {
  return call(__func__,
              [&] { return snprintf(name, length, "Stand-in") < 0 ? InvalidValue : Success; });
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
  std::map<int, int> values = {
      {75, state.capability / 10}, {76, state.capability % 10}, {97, state.sharedBytesPerBlock}};
  return call(__func__, [&] { return give(value, values.at(attribute)); });
}

int cuDevicePrimaryCtxRetain(void **context, int) {
  return call(__func__, [&] { return acquire(context); });
}

int cuDevicePrimaryCtxRelease_v2(int) { return call(__func__, release); }

int cuCtxSetCurrent(void *context) {
  return call(__func__, [&] { return give(&currentContext, context); });
}

int cuModuleLoadDataEx(void **module, const char *image, unsigned count, int *keys, void **values) {
  std::map<int, void *> options;
  for (unsigned index = 0; index < count; ++index)
    options[keys[index]] = values[index];
  return callInContext(__func__, [&] { return loadModule(module, image, options); });
}

int cuModuleUnload(void *) { return callInContext(__func__, release); }

int cuModuleGetFunction(Function **function, void *, const char *name) {
  return callInContext(__func__, [&] { return give(function, &(functions[name] = {name})); });
}

int cuFuncGetAttribute(int *value, int attribute, Function *) {
  return callInContext(__func__, [&] { return attribute == 1 ? give(value, 0) : InvalidValue; });
}

int cuFuncSetAttribute(Function *function, int attribute, int value) {
  return callInContext(__func__, [&] {
    return attribute == 8 ? give(&function->maxDynamicSharedBytes, value) : InvalidValue;
  });
}

int cuMemAlloc_v2(uint64_t *pointer, size_t bytes) {
  return callInContext(__func__, [&] {
    memory.resize(bytes);
    ++state.liveResources;
    return give(pointer, allocationAddress);
  });
}

int cuMemFree_v2(uint64_t) { return callInContext(__func__, release); }

int cuMemcpyHtoD_v2(uint64_t destination, const void *source, size_t bytes) {
  return callInContext(__func__, [&] {
    std::memcpy(&memory.at(destination - allocationAddress), source, bytes);
    return Success;
  });
}

int cuMemcpyDtoH_v2(void *destination, uint64_t source, size_t bytes) {
  return callInContext(__func__, [&] {
    std::memcpy(destination, &memory.at(source - allocationAddress), bytes);
    return Success;
  });
}

int cuMemsetD8_v2(uint64_t destination, unsigned char value, size_t bytes) {
  return callInContext(__func__, [&] {
    std::memset(&memory.at(destination - allocationAddress), value, bytes);
    return Success;
  });
}

int cuTensorMapEncodeTiled(MapIndex *map, int type, uint32_t rank, void *address,
                           const uint64_t *extents, const uint64_t *strides, const uint32_t *box,
                           const uint32_t *steps, int interleave, int swizzle, int promotion,
                           int fill) {
  return callInContext(__func__, [&]() -> int {
    if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || !strides || interleave || promotion > 3 ||
        fill || std::count(steps, steps + rank, 1) != rank)
      return InvalidValue;
    tensorMaps.push_back(
        {static_cast<int64_t>(reinterpret_cast<uint64_t>(address) - allocationAddress),
         std::array{1, 2, 4, 4, 8}.at(type),
         {extents, extents + rank},
         {strides, strides + rank - 1},
         {box, box + rank},
         std::array{0, 32, 64, 128}.at(swizzle)});
    state.lastTensorMap = tensorMaps.back();
    return give(map, tensorMaps.size() - 1);
  });
}

int cuGraphCreate(Graph **graph, unsigned flags) {
  return callInContext(__func__, [&]() -> int { return flags ? InvalidValue : create(graph, {}); });
}

int cuGraphDestroy(Graph *) { return callInContext(__func__, release); }

int cuGraphAddKernelNode(weft::Launch **added, Graph *graph, weft::Launch *const *dependencies,
                         size_t count, const KernelNodeParameters *node) {
  return callInContext(__func__, [&]() -> int {
    bool chained = graph->empty() ? count == 0 : count == 1 && *dependencies == &graph->back();
    if (!chained || node->gridY * node->gridZ * node->blockY * node->blockZ != 1 || node->extra ||
        node->sharedBytes > node->function->maxDynamicSharedBytes)
      return InvalidValue;
    return give(added, &graph->emplace_back(launchOf(*node)));
  });
}

int cuGraphInstantiateWithFlags(Graph **runnable, Graph *graph, unsigned long long) {
  return callInContext(__func__, [&] { return create(runnable, *graph); });
}

int cuGraphExecDestroy(Graph *) { return callInContext(__func__, release); }

int cuGraphUpload(Graph *, void *) {
  return callInContext(__func__, [] { return Success; });
}

int cuGraphLaunch(Graph *graph, void *) {
  return callInContext(__func__, [&] {
    try {
      for (const weft::Launch &launch : *graph)
        interpreter->run(launch, memory);
    } catch (const weft::Error &) {
      trapped = true;
    }
    return Success;
  });
}

int cuEventCreate(void **event, unsigned) {
  return callInContext(__func__, [&] { return acquire(event); });
}

int cuEventDestroy_v2(void *) { return callInContext(__func__, release); }

int cuEventRecord(void *, void *) {
  return callInContext(__func__, [] { return Success; });
}

int cuEventSynchronize(void *) {
  return callInContext(__func__, [] { return trapped ? IllegalAddress : Success; });
}

int cuEventElapsedTime(float *milliseconds, void *, void *) {
  return callInContext(__func__, [&] { return give(milliseconds, 250); });
}

} // extern "C"
