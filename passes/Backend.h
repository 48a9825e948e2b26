// What a back end supplies: the costs that `tile` minimises, and the way from tiles to code.
#pragma once

#include "passes/KernelProfile.h"
#include "target/Executable.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace weft {

class Backend {
public:
  virtual ~Backend() = default;

  /// The block sizes along `axis` that are worth trying. For Head, one size that holds it whole.
  virtual SmallVector<int64_t> blockSizes(const Chip &chip, const KernelProfile &kernel,
                                          Axis axis) const = 0;

  /// Whether a tile's rows may run over nested loops.
  virtual bool nestsRows() const = 0;

  /// The kernel's time over the whole chip, or nothing if such blocks do not fit.
  virtual std::optional<double> estimateSeconds(const Chip &chip, const KernelProfile &kernel,
                                                BlockShape block) const = 0;

  /// Records on a new `tile.kernel` what the estimate for `block` chose besides.
  virtual void annotate(Operation *kernel, const Chip &chip, const KernelProfile &profile,
                        BlockShape block) const {}

  /// Rewrites kernels and launches at the end of `tile`, while buffers can still be added.
  virtual void finishTiling(ModuleOp module, const Chip &chip) const {}

  /// Registers the back end's dialects, and its passes for `weft-opt`.
  virtual void registerWith(DialectRegistry &registry) const = 0;

  /// Adds the passes that lower a module from the state in which `plan-memory` leaves it.
  virtual void addLoweringPasses(OpPassManager &passes) const = 0;

  /// Sets the program's code, and the machine's part of each launch, from the lowered module.
  virtual LogicalResult emit(ModuleOp module, const Chip &chip, Program &program) const = 0;
};

using BackendLookup = const Backend &(*)(const Chip &);

} // namespace weft
