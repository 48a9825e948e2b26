// What a back end supplies: the costs that `tile` minimises, and the way from tiles to code.
#pragma once

#include "ir/Mlir.h"
#include "target/Executable.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace weft {

/// The directions of a kernel's tiles. Depth is a contraction's K, or attention's keys. Head, along
/// which attention's queries and keys contract, is never cut into blocks.
enum Axis { Rows, Cols, Depth, Head };

/// A size along Rows, Cols and Depth. Depth is 0 in a kernel with no contraction.
using BlockShape = std::array<int64_t, 3>;

/// One tile.load or tile.store of a kernel.
struct AccessProfile {
  int64_t elementBytes = 4;
  bool isStore = false;
  /// Whether the tile extends along each Axis. A contraction's operands span Depth.
  std::array<bool, 4> spans = {};
  /// The axis along which elements are neighbours in memory, if any.
  std::optional<Axis> contiguous;
  /// The address has an offsets tile.
  bool irregular = false;
  /// The elements from one contiguous run of the tile to the next.
  int64_t pitch = 0;
  /// If the rows run over nested loops, how many of them one stride covers; otherwise 0.
  int64_t rowRun = 0;
  /// The tensor is neither a constant, nor an input or result of the model.
  bool isIntermediate = false;
  /// A number of elements that divides the address of every line along `contiguous`.
  int64_t alignment = 1;
  /// How many loops the address varies with, and the elements of the whole stored tensor.
  int64_t loops = 0, tensorElements = 0;
  /// A contraction's operand that is not multiplied in the type in which it is stored.
  bool isCast = false;
};

/// Attention's first three accesses are its queries (Rows x Head), keys (Head x Depth) and values
/// (Depth x Cols). Any other that spans Depth is read for the scores.
struct AttentionProfile {
  int64_t head = 0;
  /// How many of the kernel's elementwise ops work on the scores, before the softmax.
  int64_t scoreOps = 0;
  /// A block of rows skips the keys that none of its rows may see.
  bool isCausal = false;
};

/// What is known of a kernel before its block shape is chosen.
struct KernelProfile {
  BlockShape extents = {};
  /// Dimensions that are walked an element at a time: across the grid, and inside each block.
  int64_t parallelSteps = 1, serialSteps = 1;
  /// Rows or Cols that are reduced are walked by loops inside a block, not by the grid.
  std::array<bool, 2> reduced = {};
  SmallVector<AccessProfile> accesses;
  int64_t elementwiseOps = 0;
  int64_t reductions = 0;
  /// The most 32-bit words that are live at once, for each element of a block.
  int64_t liveWords = 0;
  /// The contraction's operands are f32, and must keep f32 accuracy.
  bool exactContraction = false;

  std::optional<AttentionProfile> attention;

  /// Rows that run over nested loops come in groups of this many, which no block cuts.
  int64_t rowGroup = 1;
  /// The axis along which neighbouring blocks of the grid lie: Cols or Rows.
  Axis fastest = Cols;

  bool hasContraction() const { return extents[Depth] > 0; }
  /// How far a block of `size` advances along `axis`.
  int64_t strideOf(Axis axis, int64_t size) const {
    return axis == Rows ? size / rowGroup * rowGroup : size;
  }
};

class Backend {
public:
  virtual ~Backend() = default;

  /// The block sizes along `axis` that are worth trying. For Head, one size that holds it whole.
  virtual SmallVector<int64_t> blockSizes(const Chip &chip, const KernelProfile &kernel,
                                          Axis axis) const = 0;

  /// Whether a tile's rows may run over nested loops.
  virtual bool nestsRows() const { return false; }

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
