// The CUDA back end's passes, which Passes.td describes, and the marks that they leave.
#pragma once

#include "ir/Mlir.h"

#include "mlir/Pass/Pass.h"

namespace weft::cuda {

#define GEN_PASS_DECL
#include "codegen/cuda/Passes.pass-decls.inc"

/// The nested module that holds a function for each kernel.
constexpr StringLiteral deviceModuleName = "cuda.device";
/// On each of those functions: its dynamic shared memory.
constexpr StringLiteral sharedBytesAttr = "cuda.shared_bytes";
/// On one whose blocks take several tiles each: how many blocks to launch.
constexpr StringLiteral gridAttr = "cuda.grid";
/// On each of its parameters that is a tensor map: a TensorMap's fields, and `buffer`, the
/// parameter from which its offset counts.
constexpr StringLiteral tensorMapAttr = "cuda.tensor_map";

/// On a tile.kernel: TMA fetches its operands, and warpgroups multiply them.
constexpr StringLiteral warpgroupsAttr = "cuda.warpgroups";
/// On a tile.kernel with no contraction: its threads, if not the usual number.
constexpr StringLiteral threadsAttr = "cuda.threads";
/// On a tile.kernel, until `cuda-split-k`: a number that divides the trips of each of its loops.
constexpr StringLiteral splitKAttr = "cuda.split_k";
/// On a tile.kernel: it may be launched before the kernels that it depends on have ended, and waits
/// for them itself.
constexpr StringLiteral startsEarlyAttr = "cuda.starts_early";
/// On a tile.kernel: such a kernel may follow as soon as all of this one's blocks have begun.
constexpr StringLiteral letsNextStartAttr = "cuda.lets_next_start";
/// On a select or a mask: the value that its condition has in most tiles throughout. Where it has
/// that value at two places in a row, it has it between them.
constexpr StringLiteral usuallyAttr = "cuda.usually";

} // namespace weft::cuda
