// Lowers one kernel to one routine.
#pragma once

#include "codegen/systolic/machine/Machine.h"
#include "ir/tile/Tile.h"

namespace weft::systolic {

/// Reports the first thing in the kernel that `lowerKernel` has no code for.
LogicalResult checkKernel(const SystolicChip &chip, tile::KernelOp kernel);

/// What a kernel's code needs to know of the launches that call it.
struct LaunchTraits {
  /// The routine has no arguments: each tensor lies in VMEM as its access's tile.
  bool operandsInVmem = false;
  /// Every core moves data during some launch, however few the kernel keeps busy.
  bool prefetch = false;
};

/// Inserts the kernel's routine, whose arguments are the addresses of its buffers.
LogicalResult lowerKernel(OpBuilder &builder, const SystolicChip &chip, tile::KernelOp kernel,
                          LaunchTraits launches);

} // namespace weft::systolic
