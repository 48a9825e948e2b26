// Compiles fusions to kernels, each distinct fusion once.
#pragma once

#include "ir/tile/Tile.h"
#include "passes/Backend.h"

namespace weft {

/// A kernel takes the buffers of these inputs of its fusion, and then those of all results.
struct KernelUse {
  tile::KernelOp kernel;
  SmallVector<unsigned> inputs;
};

class KernelLibrary {
public:
  /// Kernels go before `model`.
  KernelLibrary(func::FuncOp model, const Backend &backend, const Chip &chip)
      : model(model), backend(backend), chip(chip) {}

  /// The kernels that compute `fusion`, which must outlive the library, in launch order.
  /// `inPlace` leaves out the first piece, which the result's buffer already holds.
  FailureOr<SmallVector<KernelUse>> kernelsFor(graph::FusionOp fusion, bool inPlace);

private:
  struct Compiled {
    graph::FusionOp fusion;
    bool inPlace;
    SmallVector<KernelUse> kernels;
  };

  func::FuncOp model;
  const Backend &backend;
  const Chip &chip;
  /// By the fusion's type and the hash of its body.
  DenseMap<std::pair<Type, unsigned>, std::vector<Compiled>> compiled;
  int64_t kernelCount = 0;
};

} // namespace weft
