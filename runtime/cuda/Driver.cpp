#include "runtime/cuda/Driver.h"

#include "target/Error.h"

#include <dlfcn.h>

namespace weft::cuda {
namespace {

void *openLibrary(const std::string &path) {
  // The driver leaves threads and exit handlers behind, so its code must stay mapped.
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library)
    throw Driver::Unavailable{fmt::format("no CUDA driver: {}", dlerror())};
  return library;
}

/// The cause and the remedy, if `status` tells of the machine and not of a fault of Weft's.
const char *explain(Status status) {
  using enum Status;
  if (status == OutOfMemory)
    return "the GPU is out of memory; free some, or use smaller shapes";
  if (status == DeviceUnavailable || status == ContextAlreadyInUse)
    return "the GPU is busy or unavailable; wait for it, or choose another with "
           "CUDA_VISIBLE_DEVICES";
  if (status == LaunchTimeout)
    return "a kernel ran longer than a GPU with a display allows; use smaller shapes";
  if (status == CallRequiresNewerDriver)
    return "the CUDA driver is too old; update it";
  if (status == DeviceNotLicensed || status == EccUncorrectable ||
      (status >= NotPermitted && status <= MpsClientTerminated))
    return "the GPU or its driver is not in working order; check them with nvidia-smi";
  return nullptr;
}

} // namespace

Driver::Driver(const std::string &path) : library(openLibrary(path), dlclose) {
  if (Status status = init.attempt(0); status != Status::Success)
    throw Unavailable{fmt::format("cuInit failed with {}", nameOf(status))};
  deviceGetCount(&deviceCount);
  if (deviceCount == 0)
    throw Unavailable{"the CUDA driver has no device"};
  if (dlsym(library.get(), "cuGraphConditionalHandleCreate"))
    graphs = Graphs{this};
}

void *Driver::lookUp(const char *name) const {
  void *symbol = dlsym(library.get(), name);
  if (!symbol)
    throw Unavailable{fmt::format("the CUDA driver lacks {}", name)};
  return symbol;
}

Driver::EncodeTensorMap Driver::findEncodeTensorMap() const {
  constexpr const char *name = "cuTensorMapEncodeTiled";
  if (!dlsym(library.get(), name))
    check(Status::CallRequiresNewerDriver, name);
  return {this, name};
}

std::string Driver::nameOf(Status status) const {
  // The toolkit's stub library fails every call, even the one that would name its error.
  if (status == Status::StubLibrary)
    return "CUDA_ERROR_STUB_LIBRARY";
  const char *name = nullptr;
  if (getErrorName.attempt(status, &name) == Status::Success && name)
    return name;
  return fmt::format("CUDA error {}", static_cast<int>(status));
}

void Driver::check(Status status, const char *call) const {
  if (const char *explanation = explain(status))
    refuse("{} failed with {}: {}", call, nameOf(status), explanation);
  if (status != Status::Success)
    fault("{} failed with {}", call, nameOf(status));
}

} // namespace weft::cuda
