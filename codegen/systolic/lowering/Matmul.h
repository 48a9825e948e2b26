// Multiplies blocks in VMEM on a core's matrix units.
#pragma once

#include "codegen/systolic/lowering/View.h"
#include "passes/Backend.h"

namespace weft::systolic {

/// A block is multiplied in passes. In a pass each MXU holds one tile of weights and takes `steps`
/// packed registers of the left operand, while the next pass's weights are pushed.
struct MatmulPlan {
  /// The MXUs work side by side on so many registers of rows, tiles of columns and tiles of depth.
  BlockShape units;
  int64_t steps;
  /// The columns and the depth that an MXU holds: its side, unless that does not divide the block.
  int64_t width, depth;
  /// The passes that cover each axis.
  BlockShape passes;
  /// An estimate, for one product.
  int64_t cycles;
  /// The part of that in which the MXUs fill and drain.
  int64_t latency;
};

/// Operands of 4 bytes take two loads for each packed register.
MatmulPlan planMatmul(const SystolicChip &chip, BlockShape block, Pair<int64_t> operandBytes);

struct Product {
  View lhs, rhs;
};

/// Writers of straight code that runs beside the multiplies. Either may be null.
struct PassHooks {
  /// Beside one of so many passes.
  std::function<void(Val pass, int64_t passes)> fill;
  /// Once one of so many equal runs of the sum's rows is complete, but for the last. The code must
  /// do nothing unless the scalar `applies` is 1.
  std::function<void(Val run, int64_t runs, Val applies)> rowsDone;
};

/// Adds the products to `sum`, or replaces it with their total if the scalar `fresh` is 1.
void multiply(Builder &b, ArrayRef<Product> products, const View &sum, Val fresh, PassHooks hooks);

} // namespace weft::systolic
