#include "codegen/systolic/lowering/Streams.h"

#include "codegen/systolic/lowering/Idioms.h"
#include "codegen/systolic/lowering/Tactics.h"

namespace weft::systolic {
namespace {

/// How often `op` runs in a block, if that is the same in all.
std::optional<int64_t> runsInBlock(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  return loop ? getConstantIntValue(loop.getUpperBound()) : 1;
}

} // namespace

Streams::Streams(Builder &b, tile::KernelOp kernel, const CoreShare &share, Options options)
    : b(b), share(share), options(options), sumStore(findSumStore()) {
  int64_t flag = 0;
  kernel.walk([&](Operation *op) {
    std::optional<tile::Access> access = tile::Access::of(op);
    if (!access)
      return;
    b.loc = op->getLoc();
    bool repeats = share.most > 1 || runsInBlock(op) != 1;
    int64_t copies = repeats ? copiesFor(op) : 1;
    // Streams that have to share flags only wait longer.
    if (flag + copies > prefetchFlag(b.chip))
      flag = 0;
    streams[op] = std::make_unique<Stream>(
        b, *access, copies, options.operandsInVmem ? std::nullopt : std::optional(flag));
    flag += copies;
    if (options.operandsInVmem && (repeats || kernel.getGrid() > 1 || !streams[op]->coversTensor()))
      needsDma = op;
  });
  startFirstLoads();
}

bool Streams::runsAhead(Operation *access) const {
  return isa<tile::LoadOp>(access) && !options.isSingleBuffered && isIndependent(access) &&
         !isSpread(access);
}

bool Streams::isSpread(Operation *access) const {
  Operation *loop = options.mainLoop;
  return loop && !options.isSingleBuffered && access->getBlock() == loop->getBlock() &&
         loop->isBeforeInBlock(access) && isIndependent(access);
}

/// Where the access runs so many `turns` later.
Position Streams::ahead(Operation *access, Position position, Val turns) {
  int64_t trips = runsInBlock(access).value_or(1);
  Val step = b.add(position.step, turns), blocks = b.divSmall(step, trips);
  return {b.add(position.block, blocks), trips == 1 ? 0 : b.sub(step, b.mul(blocks, trips))};
}

Operation *Streams::findSumStore() const {
  scf::ForOp loop = options.mainLoop;
  if (!loop || options.overlaps || loop.getNumResults() != 1 ||
      !accumulatorOf(loop.getRegionIterArg(0)) || !getConstantIntValue(loop.getUpperBound()))
    return nullptr;
  auto store = dyn_cast_if_present<tile::StoreOp>(soleUser(loop.getResult(0)));
  return store && isSpread(store) && store.getStrides()[Cols] == 1 && store.getRowCounts().empty()
             ? store
             : nullptr;
}

int64_t Streams::copiesFor(Operation *access) {
  if (options.isSingleBuffered || !isIndependent(access))
    return 1;
  if (isSpread(access))
    return options.overlaps || access == sumStore ? 2 : 1;
  std::optional<int64_t> trips = runsInBlock(access);
  auto load = dyn_cast<tile::LoadOp>(access);
  auto baseAt = [&](int64_t turn) {
    return indexAt(b, load.getBase(), ahead(access, {0, 0}, turn));
  };
  // Two copies let a tile that stays be kept.
  if (!options.spendsVmem || !trips || (load && !b.equal(baseAt(0), baseAt(1)).is(0)))
    return 2;
  Value tile = tile::Access::of(access)->tile;
  return ringCopies(b.chip, viewBytes(b.chip, sizesOf(tile), elementBytesOf(tile)),
                    *trips * share.most);
}

/// Every load's first tile goes before any load's second.
void Streams::startFirstLoads() {
  for (int64_t turn = 0; turn < mostRingCopies; ++turn)
    for (auto &[op, stream] : streams)
      if (runsAhead(op) && turn < std::max<int64_t>(stream->copies - 1, 1)) {
        b.loc = op->getLoc();
        Position position = ahead(op, {share.first, 0}, turn);
        stream->prefetch(position, turn, turn == 0 ? 1 : b.less(position.block, share.end));
      }
}

View Streams::receive(tile::LoadOp load, Position current, Position next, ValueRange indices) {
  Stream &stream = *streams[load];
  if (stream.copies <= 2)
    return stream.receive(current, next, indices);
  Position later = ahead(load, current, stream.copies - 1);
  return stream.rotate(later, b.less(later.block, share.end));
}

void Streams::send(tile::StoreOp store, Position position, const std::optional<View> &offsets) {
  streams[store]->send(position, offsets);
  if (options.isSingleBuffered)
    streams[store]->drain();
}

Val Streams::mainTrips(Position position) {
  return indexAt(b, options.mainLoop.getUpperBound(), position);
}

void Streams::startPart(Stream &stream, Val block, int64_t age, Val part, Val parts) {
  stream.startPart({b.sub(block, age), 0}, part, parts,
                   age == 0 ? 1 : b.less(age - 1, share.blocksDone), stream.currentCopy());
}

/// The last quarter of the steps starts none, so that they are over when the loop is.
void Streams::startSpreadParts(Position position) {
  Val trips = mainTrips(position), parts = b.sub(trips, b.div(trips, 4));
  for (auto &[op, stream] : streams)
    if (isSpread(op))
      startPart(*stream, position.block, isa<tile::StoreOp>(op) ? 1 + options.overlaps : 0,
                position.step, parts);
}

void Streams::sendSpread(int64_t age) {
  for (auto &[op, stream] : streams)
    if (isa<tile::StoreOp>(op) && isSpread(op) && op != sumStore)
      startPart(*stream, share.end, age, 0, 1);
}

void Streams::flipSpread() {
  for (auto &[op, stream] : streams)
    if (isSpread(op))
      stream->flip();
}

/// The stream turns on to the block before, whose parts leave during this one.
View Streams::acquireSum() {
  Stream &stream = *streams[sumStore];
  sumCopy = stream.currentCopy();
  View sum = stream.acquire();
  stream.flip();
  return sum;
}

void Streams::sendSumRows(Position position, Val run, int64_t runs, Val applies) {
  Val isLastStep = b.equal(position.step, b.sub(mainTrips(position), 1));
  lastSumRuns = runs;
  streams[sumStore]->startPart({position.block, 0}, run, runs,
                               b.both(applies, b.both(isLastStep, b.sub(1, share.hasNextBlock))),
                               sumCopy);
}

void Streams::close() {
  if (sumStore) {
    streams[sumStore]->flip();
    startPart(*streams[sumStore], share.end, 1, lastSumRuns - 1, lastSumRuns);
  }
  sendSpread(1);
  for (auto &[op, stream] : streams)
    if (isa<tile::StoreOp>(op))
      stream->drain();
}

} // namespace weft::systolic
