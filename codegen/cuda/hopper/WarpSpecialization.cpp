#include "codegen/cuda/hopper/WarpSpecialization.h"

#include "codegen/cuda/hopper/Instructions.h"

namespace weft::cuda::hopper {
namespace {

/// A consumer waits for its turn at the named barrier of this number plus its own.
constexpr int64_t firstTurnBarrier = 1;

} // namespace

WarpSpecialization::WarpSpecialization(ThreadBuilder &b, tile::KernelOp kernel, const Plan &plan)
    : b(b), plan(plan), warp(warpId(b)), kernel(kernel),
      group(b.apply<arith::DivUIOp>(warp, warpsPerGroup)) {
  int64_t batches = plan.tiles / plan.batch;
  Value takesOneMore = b.select(b.less(b.blockId(), batches % plan.blocks), plan.batch, 0);
  tileCount = batches % plan.blocks == 0 ? b.value(plan.rounds())
                                         : b.add(takesOneMore, plan.rounds() - plan.batch);
  b.setGrid(plan.blocks);
}

int64_t WarpSpecialization::addMemory(int64_t bytes) {
  int64_t start = roundUp(sharedBytes, swizzleRepeatBytes);
  sharedBytes = start + bytes;
  b.reserveShared(sharedBytes);
  return start;
}

int64_t WarpSpecialization::addBarriers(int64_t count, int64_t arrivals) {
  int64_t start =
      barriers.empty() ? 0 : barriers.back().start + barriers.back().count * mbarrierBytes;
  barriers.push_back({start, count, arrivals});
  return start;
}

int64_t WarpSpecialization::run(function_ref<void()> produce, function_ref<void()> consume) {
  b.when(b.less(b.threadId(), 1), [&] {
    for (Value map : b.tensorMaps())
      prefetchMap(b, map);
    for (auto [start, count, arrivals] : barriers)
      for (int64_t index = 0; index < count; ++index)
        initBarrier(b, b.sharedAddress(start + index * mbarrierBytes), arrivals);
  });
  writeZeros();
  publishShared(b);
  b.barrier();
  b.awaitEarlierKernels();

  // With two consumers, registers are traded, which only whole warpgroups can do.
  int64_t consumerWarps = plan.consumers * warpsPerGroup;
  b.either(
      b.less(warp, consumerWarps),
      [&] {
        buildConsumer(consume);
        return Slots();
      },
      [&] {
        if (plan.consumers > 1)
          setRegisters(b, producerRegisters, /*grows=*/false);
        b.when(b.less(warp, consumerWarps + 1), [&] { b.when(electLane(b), produce); });
        return Slots();
      });
  return plan.consumers > 1 ? 3 * groupThreads : groupThreads + warpSize;
}

void WarpSpecialization::writeZeros() {
  Slots vector(vectorBytes / sizeof(int32_t), b.value(0));
  for (auto [start, bytes] : zeros)
    b.repeat(ceilDiv(bytes, groupThreads * vectorBytes), [&](Value trip) {
      Value offset = b.mul(b.add(b.mul(trip, groupThreads), b.threadId()), vectorBytes);
      b.when(b.both(b.less(b.threadId(), groupThreads), b.less(offset, bytes)),
             [&] { b.store(b.advance(b.sharedMemory(), b.add(offset, start)), vector); });
    });
}

void WarpSpecialization::buildConsumer(function_ref<void()> consume) {
  if (plan.consumers > 1)
    setRegisters(b, consumerRegisters, /*grows=*/true);
  isLeader = electLane(b);
  isConsuming = true;
  consume();
  isConsuming = false;
  // Shared memory must outlast the stores that read it.
  awaitStores(b, 0);
}

void WarpSpecialization::forEachTile(const Slots &initial, TileBody body) {
  bool skipsEveryOther = isConsuming && plan.isPingPong();
  Value trips = tileCount;
  if (skipsEveryOther)
    trips = b.apply<arith::DivUIOp>(b.apply<arith::SubIOp>(b.add(tileCount, 1), group), 2);
  b.repeat(trips, initial, [&](Value trip, Slots carried) {
    Value ordinal = skipsEveryOther ? b.add(b.mul(trip, 2), group) : trip;
    Value batch =
        b.add(b.mul(b.apply<arith::DivUIOp>(ordinal, plan.batch), plan.blocks), b.blockId());
    Value id = b.add(b.mul(batch, plan.batch), b.digit(ordinal, 1, plan.batch));
    Distributor scalars(b, {});
    for (auto op : kernel.getOps<tile::BlockIdOp>())
      scalars.bind(op, {id});
    return body(scalars, ordinal, carried);
  });
}

void WarpSpecialization::withTurns(bool isWanted, function_ref<void()> body) {
  takesTurns = isWanted;
  // The first turn is handed over like any other, and so is one after the last.
  b.when(b.less(0, group), [&] { passTurn(); });
  body();
  Value next = plan.isPingPong() ? b.digit(tileCount, 1, 2) : b.value(0);
  b.when(b.less(b.apply<arith::XOrIOp>(group, next), 1), [&] { takeTurn(); });
}

void WarpSpecialization::takeTurn() {
  if (takesTurns)
    waitAtNamed(b, b.add(group, firstTurnBarrier), 2 * groupThreads);
}

void WarpSpecialization::passTurn() {
  if (takesTurns)
    arriveAtNamed(b, b.apply<arith::SubIOp>(firstTurnBarrier + 1, group), 2 * groupThreads);
}

Value WarpSpecialization::groupTop() {
  return plan.team == 1 ? b.value(0) : b.mul(group, plan.slabs * slabRows);
}

Value WarpSpecialization::warpTop() {
  return b.add(b.mul(b.digit(warp, 1, warpsPerGroup), slabRows / warpsPerGroup), groupTop());
}

} // namespace weft::cuda::hopper
