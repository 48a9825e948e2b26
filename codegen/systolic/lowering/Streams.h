// When each of a kernel's transfers starts, and how many buffers it has.
#pragma once

#include "codegen/systolic/lowering/Stream.h"

namespace weft::systolic {

/// The run of the grid that one core walks, and how far it has come.
struct CoreShare {
  /// The most blocks that any core runs.
  int64_t most = 1;
  Val first, end;
  Val blocksDone, hasNextBlock;
};

class Streams {
public:
  struct Options {
    /// The loop in which a contraction spends its time, or null.
    scf::ForOp mainLoop;
    /// Each block's epilogue runs beside the multiplies of the next.
    bool overlaps = false;
    /// Small tiles may have more than two buffers.
    bool spendsVmem = false;
    /// No transfer runs beside arithmetic.
    bool isSingleBuffered = false;
    /// Each tensor lies in VMEM as its access's tile, and nothing moves.
    bool operandsInVmem = false;
  };

  /// Starts the first loads. `share` must outlive this.
  Streams(Builder &b, tile::KernelOp kernel, const CoreShare &share, Options options);

  Stream &operator[](Operation *access) { return *streams[access]; }

  bool runsAhead(Operation *access) const;
  /// Of a load that runs ahead: starts a later one, and awaits that for `current`. `next` is where
  /// it runs next, and `indices` are as for `Stream::receive`.
  View receive(tile::LoadOp load, Position current, Position next, ValueRange indices);
  void send(tile::StoreOp store, Position position, const std::optional<View> &offsets);

  /// Transfers finish in order, so a large one after the main loop would hold up the loop's own.
  /// It is spread over the steps instead: a load in its own block, and a store in a later one.
  bool isSpread(Operation *access) const;
  void startSpreadParts(Position position);
  /// Starts the spread stores of the block that is `age` before the end of the share, whole.
  void sendSpread(int64_t age);
  void flipSpread();

  /// A spread store of the main loop's sum just as it is, which is then made in its buffers.
  bool isSumStore(Operation *access) const { return access == sumStore; }
  bool hasSumStore() const { return sumStore; }
  View acquireSum();
  /// Nothing follows a core's last block to hide its store, so if `position` is its last step, this
  /// sends a run of rows that is complete.
  void sendSumRows(Position position, Val run, int64_t runs, Val applies);

  /// Sends what is left, and awaits every store.
  void close();

  /// An access whose tensor was to lie in VMEM, but cannot.
  Operation *needsDma = nullptr;

private:
  Position ahead(Operation *access, Position position, Val turns);
  Operation *findSumStore() const;
  int64_t copiesFor(Operation *access);
  void startFirstLoads();
  /// Moves a part of the tile of the block `age` blocks before `block`, if there was one.
  void startPart(Stream &stream, Val block, int64_t age, Val part, Val parts);
  Val mainTrips(Position position);

  Builder &b;
  const CoreShare &share;
  Options options;
  llvm::MapVector<Operation *, std::unique_ptr<Stream>> streams;
  Operation *sumStore;
  /// The buffer that holds this block's sum, and the runs of rows in which the last one leaves.
  Val sumCopy;
  int64_t lastSumRuns = 1;
};

} // namespace weft::systolic
