// Translates ops on tiles into one thread's ops on its slots.
#pragma once

#include "codegen/cuda/lowering/SharedTile.h"
#include "codegen/cuda/lowering/VectorAccess.h"

namespace weft::cuda {

/// Values are translated when first asked for, so one slice of a kernel can be built several
/// times over: for another step of a loop, or under another layout.
class Distributor {
public:
  Distributor(ThreadBuilder &b, const ThreadLayout &layout) : b(b), layout(layout) {}

  /// One that knows the same scalars, and no tile.
  Distributor with(const ThreadLayout &other) const;
  /// A copy for one step of `loop`, which may be null.
  Distributor at(scf::ForOp loop, Value step) const;

  /// A scalar has one slot.
  Slots get(Value value);
  Value scalar(Value index) { return get(index).front(); }
  /// 1 if `loop` is null.
  Value tripsOf(scf::ForOp loop) { return loop ? scalar(loop.getUpperBound()) : b.value(1); }
  void bind(Value value, Slots slots) { values[value] = std::move(slots); }
  /// The same for the slots of several values, one after another.
  Slots getAll(ValueRange several);
  void bindAll(ValueRange several, ArrayRef<Value> slots);

  /// Translates every op but the terminator, in order.
  void translate(Block &block);
  void store(const VectorAccess &access);
  /// Asks the L2 cache for the start of each run of a load.
  void prefetch(const VectorAccess &access);
  /// Starts to copy a tile to shared memory, with zeros wherever the load or `mask`, which may be
  /// null, is not valid.
  void copyAsync(const VectorAccess &access, tile::MaskOp mask, const SharedTile &to);

private:
  void translate(Operation *op);
  void translateLoop(scf::ForOp loop);
  Slots elementwise(Operation *op);
  /// A tile of f32 as bf16, if it is known to hold nothing else. Otherwise empty.
  Slots narrowSlotsOf(Value tile);
  /// Nothing unless `op` rounds to bf16 what is widened again.
  std::optional<Slots> roundInPairs(arith::TruncFOp op);
  Slots saturate(arith::TruncFOp op);
  Value tripsIf(tile::TripsIfOp op);
  /// A select or a mask that a thread skips if its condition is `usual` throughout.
  Slots skipping(Operation *op, bool usual);
  Slots iota(tile::IotaOp op);
  Slots mask(tile::MaskOp op);
  Slots load(const VectorAccess &access);
  /// The slots of `source`, repeated to fill a tile of `sizes`.
  Slots broadcast(Value source, const Slots &from, Sizes sizes);

  ThreadLayout layoutOf(Value tile) { return layout.fittedTo(b, sizesOf(tile)); }
  SmallVector<Vector> vectorsOf(const VectorAccess &access);
  /// Whether the element at `offset` from the origin is among the first `valid` of `tile`.
  Value isValid(Value tile, Sizes offset, std::array<Value, 2> valid);
  /// Points to a vector of an access, or to the buffer's start unless `isUsed`.
  Value address(const VectorAccess &access, const Vector &vector, Value isUsed);

  ThreadBuilder &b;
  ThreadLayout layout;
  DenseMap<Value, Slots> values;
};

} // namespace weft::cuda
