#include "runtime/HostArena.h"

#include "target/Error.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace weft {

constexpr std::align_val_t pageAlignment{4096};

void requireHostMemory(int64_t bytes) {
  if (bytes > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))
    refuse("running this program takes {} MiB of host memory, more than this machine can give; use "
           "smaller shapes, or `weft report`, which needs no data",
           bytes >> 20);
}

HostArenaDevice::HostArenaDevice(int64_t bytes) {
  requireHostMemory(bytes);
  size_t size = std::max<int64_t>(bytes, 1);
  // From the heap, whose bounds ASan knows.
  void *memory = ::operator new(size, pageAlignment);
  madvise(memory, size, MADV_HUGEPAGE);
  std::memset(memory, 0xff, size);
  arena = {static_cast<std::byte *>(memory), size};
}

HostArenaDevice::~HostArenaDevice() { ::operator delete(arena.data(), pageAlignment); }

std::span<std::byte> HostArenaDevice::range(int64_t offset, int64_t bytes) const {
  if (offset < 0 || bytes < 0 || offset > std::ssize(arena) - bytes)
    fault("{} bytes at {} lie outside the arena of {} bytes", bytes, offset, arena.size());
  return arena.subspan(offset, bytes);
}

void HostArenaDevice::upload(int64_t offset, int64_t bytes,
                             const std::function<void(std::span<std::byte>)> &fill) {
  fill(range(offset, bytes));
}

void HostArenaDevice::download(int64_t offset, int64_t bytes,
                               const std::function<void(std::span<const std::byte>)> &read) {
  read(range(offset, bytes));
}

} // namespace weft
