// What a program holds of a GPU's driver.
#pragma once

#include "runtime/cuda/Gpu.h"

namespace weft::cuda {

/// Releases its handles, last first, even if its owner's constructor stops halfway.
class Resources {
public:
  explicit Resources(const Gpu &gpu) : gpu(gpu) {}
  Resources(const Resources &) = delete;
  Resources &operator=(const Resources &) = delete;
  ~Resources() {
    for (; !releases.empty(); releases.pop_back())
      releases.back()();
  }

  template <typename Handle>
  void add(const Driver::Entry<Handle> &release, Handle handle) {
    releases.emplace_back([this, &release, handle] { gpu.release(release, handle); });
  }

private:
  const Gpu &gpu;
  std::vector<std::function<void()>> releases;
};

} // namespace weft::cuda
