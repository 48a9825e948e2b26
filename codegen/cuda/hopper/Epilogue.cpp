#include "codegen/cuda/hopper/Epilogue.h"

#include "codegen/cuda/hopper/Instructions.h"

namespace weft::cuda::hopper {
namespace {

constexpr int64_t side = fragmentSide, slotsPerSquare = side * side / warpSize;
/// More instructions than this become a loop, to stay within the instruction cache.
constexpr int64_t longestUnrolled = 1536;

} // namespace

WarpEpilogue::WarpEpilogue(WarpSpecialization &roles, const Epilogue &epilogue)
    : roles(roles), b(roles.b), result(epilogue.result), cols(sizesOf(result)[Cols]),
      stagingBuffers(roles.addMemory(roles.plan.consumers * warpsPerGroup * 2 * stagingBytes)) {
  // Otherwise ptxas starts more of them than there are registers for.
  b.keepLoadsInPlace();
  int64_t count = roles.plan.slabs * cols / side;
  spare = spareRegisters(epilogue.profile, count * slotsPerSquare);
  // What several outputs share stays in registers until the last is stored.
  int64_t runCols = std::min(cols, panelElements), held = std::ssize(epilogue.stores) - 1;
  auto heldRegisters = [&] { return (runCols / side - 1) * slotsPerSquare * held; };
  if (held > 1) {
    while (runCols > side && heldRegisters() > spare)
      runCols /= 2;
    spare -= heldRegisters();
  }
  squaresPerRun = runCols / side;
  bool isLong = count * slotsPerSquare * epilogue.profile.elementwiseOps > longestUnrolled;
  squaresPerTrip = isLong ? squaresPerRun : count;
  trips = count / squaresPerTrip;

  for (tile::StoreOp store : epilogue.stores) {
    Output &output = outputs.emplace_back(Output{VectorAccess(store)});
    Type element = output.access.element();
    if (sizesOf(output.access.tile) == sizesOf(result) && output.access.minor() == Cols &&
        llvm::is_contained({2, 4}, bytesOf(element)))
      output.view = TensorView::of(output.access);
    if (!output.view)
      continue;
    output.box = {{side, std::min(runCols, longestLineBytes / bytesOf(element))}, element};
    output.map = output.view->addMap(b, output.box.sizes);
    boxesPerTrip += squaresPerTrip * side / output.box.sizes[Cols];
  }
  for (Operation *op : epilogue.ops) {
    auto load = dyn_cast<tile::LoadOp>(op);
    if (!load || load.getOffsets())
      continue;
    Value tile = loads.emplace_back(load);
    int64_t slots = (sizesOf(tile)[Rows] > 1 ? 2 : 1) * (sizesOf(tile)[Cols] > 1 ? side / 4 : 1);
    registersPerSquare += slots * ceilDiv(bytesOf(getElementTypeOrSelf(tile)), 4);
  }
}

std::array<Value, 2> WarpEpilogue::cornerOf(int64_t square) {
  int64_t perSlab = cols / side;
  Value slab = b.add(b.apply<arith::DivUIOp>(firstSquare, perSlab), square / perSlab);
  return {b.add(roles.warpTop(), b.mul(slab, slabRows)),
          b.mul(b.add(b.digit(firstSquare, 1, perSlab), square % perSlab), side)};
}

void WarpEpilogue::place(const Distributor &scalars, Value trip) {
  firstSquare = b.mul(trip, squaresPerTrip);
  squaresLoaded = boxesSent = 0;
  for (int64_t square = 0; square < squaresPerTrip; ++square)
    squares.push_back(scalars.with(placeAccumulators(b, {side, side}, cornerOf(square))));
}

void WarpEpilogue::loadAheadOf(int64_t square) {
  // They start in bursts, since the fence before each store may wait for all that have started.
  if (square < squaresLoaded)
    return;
  // Without a loop, each square that is done with frees its accumulators.
  int64_t room = spare + (trips == 1 ? square * slotsPerSquare : 0);
  for (; squaresLoaded < squaresPerTrip && (squaresLoaded - square) * registersPerSquare <= room;
       ++squaresLoaded)
    for (Value load : loads)
      squares[squaresLoaded].get(load);
}

void WarpEpilogue::prefetch(const Distributor &scalars, const VectorAccess &access) {
  if (sizesOf(access.tile) != sizesOf(result) || access.contiguous() != Cols)
    return;
  // Two lanes share the cache lines of each of the warp's rows.
  int64_t run = std::gcd(longestLineBytes / bytesOf(access.element()), cols / 2);
  ThreadLayout lines = ThreadLayout::of(b, {{Spread{1, side, 1, 2}, Spread{run, 2, cols / 2, 1}}});
  lines.origin[Rows] = b.add(lines.origin[Rows], roles.warpTop());
  for (int64_t slab = 0; slab < roles.plan.slabs; ++slab) {
    scalars.with(lines).prefetch(access);
    lines.origin[Rows] = b.add(lines.origin[Rows], slabRows);
  }
}

void WarpEpilogue::begin(const Distributor &scalars) {
  for (Value load : loads)
    prefetch(scalars, VectorAccess(load.getDefiningOp<tile::LoadOp>()));
  if (trips > 1)
    return;
  place(scalars, b.value(0));
  loadAheadOf(0);
}

void WarpEpilogue::finish(const Distributor &scalars, const Slots &accumulators) {
  // A loop cannot index registers, so each trip moves the next one's accumulators to the front.
  b.repeat(trips, accumulators, [&](Value trip, Slots left) {
    if (squares.empty())
      place(scalars, trip);
    for (auto [index, square] : llvm::enumerate(squares))
      square.bind(result, toSlots(ArrayRef(left).slice(index * slotsPerSquare, slotsPerSquare)));
    for (int64_t run = 0; run < squaresPerTrip; run += squaresPerRun)
      for (const Output &output : outputs)
        for (int64_t square = run; square < run + squaresPerRun; ++square)
          write(output, square);
    squares.clear();
    std::shift_left(left.begin(), left.end(), squaresPerTrip * slotsPerSquare);
    return left;
  });
}

void WarpEpilogue::write(const Output &output, int64_t square) {
  loadAheadOf(square);
  if (!output.view)
    return squares[square].store(output.access);

  Slots slots = squares[square].get(output.access.tile);
  int64_t squaresPerBox = output.box.sizes[Cols] / side, within = square % squaresPerBox;
  if (within == 0) {
    // The two buffers alternate, unless the last trip ended on the one that this trip starts on.
    awaitStores(b, boxesSent == 0 && boxesPerTrip % 2 != 0 ? 0 : 1);
    syncWarp(b);
  }
  SharedTile box = output.box;
  box.start =
      b.add(b.mul(roles.warp, 2 * stagingBytes), stagingBuffers + boxesSent % 2 * stagingBytes);
  if (bytesOf(box.element) == 2) {
    Value line = box.address(b, fragmentLine(b, Cols), {0, within * side});
    storeMatrices(b, b.addressOf(line), fragmentOf(b, slots, side, 0, 0));
  } else {
    box.store(b, placeAccumulators(b, {side, side}, {b.value(0), b.value(within * side)}), slots);
  }
  if (within < squaresPerBox - 1)
    return;
  publishShared(b);
  syncWarp(b);
  storeBoxIf(b, roles.isLeader, b.sharedAddress(box.start), output.map,
             output.view->coordinates(b, squares[square], cornerOf(square - within)));
  ++boxesSent;
}

} // namespace weft::cuda::hopper
