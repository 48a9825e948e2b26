#include "codegen/systolic/lowering/Kernel.h"

#include "codegen/systolic/lowering/Arithmetic.h"
#include "codegen/systolic/lowering/CrossLane.h"
#include "codegen/systolic/lowering/Evaluator.h"
#include "codegen/systolic/lowering/Matmul.h"
#include "codegen/systolic/lowering/Patterns.h"
#include "codegen/systolic/lowering/Stream.h"
#include "codegen/systolic/lowering/Tactics.h"
#include "passes/Ablation.h"

namespace weft::systolic {
namespace {

bool isZero(Value tile) { return matchPattern(tile, m_PosZeroFloat()); }

/// The one skeleton of every kernel: a core walks its share of the grid, and runs the body's ops in
/// order while each load fetches its next tile.
class KernelLowering {
public:
  KernelLowering(Builder &b, tile::KernelOp kernel, scf::ForOp overlapped, bool spendsVmem,
                 LaunchTraits launches)
      : b(b), kernel(kernel), launches(launches), spendsVmem(spendsVmem),
        isSingleBuffered(ablationOf(kernel, singleBufferedAttr)), overlaps(overlapped),
        mainLoop(overlapped ? overlapped : mainLoopOf(kernel)), evaluator(b, spendsVmem) {}

  void emit() {
    int64_t grid = kernel.getGrid();
    share = ceilDiv(grid, b.chip.cores);
    int64_t busyCores = ceilDiv(grid, share);
    if (busyCores < b.chip.cores && !launches.prefetch)
      b.op(Opcode::DmaShare, {busyCores});
    Val core = b.op(Opcode::SCore);
    b.when(busyCores < b.chip.cores ? b.less(core, busyCores) : 1, [&] {
      Val first = busyCores > 1 ? b.mul(core, share) : 0;
      Val count = grid % share == 0 ? share : b.min(share, b.sub(grid, first));
      endBlock = b.add(first, count);
      sumStore = findSumStore();
      openStreams(first);
      if (overlaps)
        sums = allocateView(b, shapeOf(mainLoop.getResult(0)), sizeof(float), 2);
      b.loop(0, count, 1, [&](Val index) {
        Val block = b.add(first, index);
        // After the last position comes the same again, for which no load starts.
        hasNextBlock = b.less(b.add(index, 1), count);
        blocksDone = index;
        evaluator.position = {block, 0};
        overlaps ? lowerOverlapped()
                 : lowerBody(*kernel.getBody(), {b.add(block, hasNextBlock), 0});
      });
      blocksDone = count;
      evaluator.position = {endBlock, 0};
      closeStreams();
    });
    b.op(Opcode::Return);
  }

  /// An access whose tensor was to lie in VMEM, but cannot.
  Operation *needsDma = nullptr;

private:
  bool runsAhead(Operation *access) const {
    return isa<tile::LoadOp>(access) && !isSingleBuffered && isIndependent(access);
  }

  /// How often the access runs in a block, if that is the same in all.
  static std::optional<int64_t> runsInBlock(Operation *access) {
    auto loop = dyn_cast<scf::ForOp>(access->getParentOp());
    return loop ? getConstantIntValue(loop.getUpperBound()) : 1;
  }

  /// Where the access runs so many `turns` later.
  Position ahead(Operation *access, Position position, Val turns) {
    int64_t trips = runsInBlock(access).value_or(1);
    Val step = b.add(position.step, turns), blocks = b.divSmall(step, trips);
    return {b.add(position.block, blocks), trips == 1 ? 0 : b.sub(step, b.mul(blocks, trips))};
  }

  /// A spread store of the main loop's sum, just as it is. That is then made in the store's
  /// buffers.
  Operation *findSumStore() {
    if (!mainLoop || overlaps || b.unrolls || mainLoop.getNumResults() != 1 ||
        !accumulatorOf(mainLoop.getRegionIterArg(0)) || !runsInBlock(&mainLoop.getBody()->front()))
      return nullptr;
    auto store = dyn_cast_if_present<tile::StoreOp>(soleUser(mainLoop.getResult(0)));
    return store && isSpread(store) && store.getStrides()[Cols] == 1 && store.getRowCounts().empty()
               ? store
               : nullptr;
  }

  int64_t copiesFor(Operation *access) {
    std::optional<int64_t> trips = runsInBlock(access);
    if (!spendsVmem || !trips || isSpread(access))
      return 2;
    auto load = dyn_cast<tile::LoadOp>(access);
    auto baseAt = [&](int64_t turn) {
      return indexAt(b, load.getBase(), ahead(access, {0, 0}, turn));
    };
    // Two copies let a tile that stays be kept.
    if (load && !b.equal(baseAt(0), baseAt(1)).is(0))
      return 2;
    Value tile = load ? load.getTile() : cast<tile::StoreOp>(access).getTile();
    return ringCopies(b.chip, viewBytes(b.chip, shapeOf(tile), Evaluator::elementBytesOf(tile)),
                      *trips * share);
  }

  void openStreams(Val first) {
    int64_t flag = 0;
    kernel.walk([&](Operation *op) {
      if (!isa<tile::LoadOp, tile::StoreOp>(op))
        return;
      bool repeats = share > 1 || runsInBlock(op) != 1;
      b.loc = op->getLoc();
      int64_t copies = repeats && !isSingleBuffered && isIndependent(op) &&
                               (overlaps || !isSpread(op) || op == sumStore)
                           ? copiesFor(op)
                           : 1;
      // Streams that have to share flags only wait longer.
      if (flag + copies > prefetchFlag(b.chip))
        flag = 0;
      Stream &stream =
          *(streams[op] = std::make_unique<Stream>(
                b, op, copies, launches.operandsInVmem ? std::nullopt : std::optional(flag)));
      flag += copies;
      if (launches.operandsInVmem && (repeats || kernel.getGrid() > 1 || !stream.coversTensor()))
        needsDma = op;
    });
    // Every load's first tile goes before any load's second.
    for (int64_t turn = 0; turn < mostRingCopies; ++turn)
      for (auto &[op, stream] : streams)
        if (runsAhead(op) && !isSpread(op) && turn < std::max<int64_t>(stream->copies - 1, 1)) {
          b.loc = op->getLoc();
          Position position = ahead(op, {first, 0}, turn);
          stream->prefetch(position, turn, turn == 0 ? 1 : b.less(position.block, endBlock));
        }
  }

  /// Runs where the block after the last would.
  void closeStreams() {
    auto sendWhole = [&](int64_t age) {
      for (auto &[op, stream] : streams)
        if (isa<tile::StoreOp>(op) && isSpread(op) && op != sumStore)
          startSpreadPart(*stream, age, 0, 1);
    };
    if (sumStore) {
      streams[sumStore]->flip();
      startSpreadPart(*streams[sumStore], 1, lastBlockRuns - 1, lastBlockRuns);
    }
    if (overlaps) {
      SmallVector<Sink> sinks = lowerPreviousEpilogue();
      sendWhole(2);
      sweep(b, sinks, evaluator.residents, earlier(1));
      flipSpreadStreams();
    }
    sendWhole(1);
    for (auto &[op, stream] : streams)
      if (isa<tile::StoreOp>(op))
        stream->drain();
  }

  /// Transfers finish in order, so a large one after the main loop would hold up the loop's own.
  /// It moves a part in each step instead: a load in this block, and a store in the next.
  bool isSpread(Operation *access) {
    return mainLoop && !isSingleBuffered && access->getBlock() == mainLoop->getBlock() &&
           mainLoop->isBeforeInBlock(access) && isIndependent(access);
  }

  /// It may depend on the block.
  Val tripsOf(scf::ForOp loop) { return indexAt(b, loop.getUpperBound(), evaluator.position); }

  Position earlier(int64_t blocks) { return {b.sub(evaluator.position.block, blocks), 0}; }

  /// Moves a part of the tile of the block `age` blocks ago, if there was one.
  void startSpreadPart(Stream &stream, int64_t age, Val part, Val parts) {
    stream.startPart(earlier(age), part, parts, age == 0 ? 1 : b.less(age - 1, blocksDone),
                     stream.currentCopy());
  }

  /// The last quarter of the steps starts none, so that they are over when the loop is.
  void startSpreadParts() {
    Val parts = b.sub(tripsOf(mainLoop), b.div(tripsOf(mainLoop), 4));
    for (auto &[op, stream] : streams)
      if (isSpread(op))
        startSpreadPart(*stream, isa<tile::StoreOp>(op) ? 1 + overlaps : 0, evaluator.position.step,
                        parts);
  }

  /// `next` is where the body runs next.
  void lowerBody(Block &body, Position next) {
    lowerOps(body, next);
    evaluator.flush();
  }

  void lowerOps(llvm::iterator_range<Block::iterator> ops, Position next) {
    // In unrolled code these go first, since their branches would cut the rest in pieces.
    auto goesFirst = [&](Operation &op) { return b.unrolls && runsAhead(&op) && !isSpread(&op); };
    for (Operation &op : llvm::make_filter_range(ops, goesFirst)) {
      b.loc = op.getLoc();
      lowerLoad(cast<tile::LoadOp>(op), next);
    }
    for (Operation &op : llvm::make_filter_range(ops, std::not_fn(goesFirst))) {
      b.loc = op.getLoc();
      TypeSwitch<Operation *>(&op)
          .Case([&](tile::LoadOp load) { lowerLoad(load, next); })
          .Case([&](tile::StoreOp store) { lowerStore(store); })
          .Case([&](tile::ReduceOp reduce) { evaluator.reduce(reduce, roomFor(reduce.getTile())); })
          .Case([&](tile::ContractOp contract) { lowerContract(contract); })
          .Case([&](scf::ForOp loop) { lowerLoop(loop); });
    }
  }

  /// The two copies never overlap within a block, so each use is an area of its own.
  View sumOf(Val index) {
    View sum = sums;
    sum.address = b.add(sum.address, b.mul(b.op(Opcode::SAnd, {index, 1}),
                                           viewBytes(b.chip, sum.shape, sum.elementBytes)));
    sum.area = b.reserveVmem(0).second;
    return sum;
  }

  void flipSpreadStreams() {
    for (auto &[op, stream] : streams)
      if (isSpread(op))
        stream->flip();
  }

  /// Awaits the buffers of the block before, and returns the sweep that is left to do.
  SmallVector<Sink> lowerPreviousEpilogue() {
    evaluator.residents.clear();
    evaluator.residents[mainLoop.getResult(0)] = sumOf(b.sub(blocksDone, 1));
    lowerOps(epilogueOf(mainLoop), {});
    flipSpreadStreams();
    return evaluator.takeSinks();
  }

  /// Beside the first block the epilogue works on unspecified values, which are never stored.
  void lowerOverlapped() {
    SmallVector<Sink> sinks = lowerPreviousEpilogue();
    filler = [&, residents = evaluator.residents](Val pass, int64_t passes) {
      sweepPart(b, sinks, residents, earlier(1),
                b.add(b.mul(evaluator.position.step, passes), pass),
                tripsOf(mainLoop).value * passes);
    };
    lowerLoop(mainLoop);
    filler = nullptr;
  }

  /// A tile that is only stored is made in the store's buffer, which saves copying it there.
  View roomFor(Value tile, Pair<int64_t> shape, int64_t elementBytes) {
    auto store = dyn_cast_if_present<tile::StoreOp>(soleUser(tile));
    if (store && store->getBlock() == tile.getParentBlock() && isIndependent(store) &&
        !isSpread(store)) {
      const View &buffer = streams[store]->format();
      if (!buffer.transposed && buffer.shape == shape && buffer.elementBytes == elementBytes) {
        filledStores.insert(store);
        return streams[store]->acquire();
      }
    }
    return allocateView(b, shape, elementBytes);
  }

  View roomFor(Value tile) { return roomFor(tile, shapeOf(tile), Evaluator::elementBytesOf(tile)); }

  std::optional<View> offsetsOf(const Stream &stream) {
    return stream.offsets ? std::optional(evaluator.materialize(stream.offsets)) : std::nullopt;
  }

  /// Waits for the offsets and for earlier stores to the buffer, and only then loads.
  View fetch(tile::LoadOp load) {
    std::optional<View> offsets = offsetsOf(*streams[load]);
    evaluator.flush();
    for (Operation *user : load.getBuffer().getUsers())
      if (isa<tile::StoreOp>(user))
        streams[user]->drain();
    return streams[load]->fetch(evaluator.position, offsets);
  }

  View receive(tile::LoadOp load, Position next, ValueRange maskIndices) {
    Stream &stream = *streams[load];
    if (stream.copies <= 2)
      return stream.receive(evaluator.position, next, maskIndices);
    Position later = ahead(load, evaluator.position, stream.copies - 1);
    return stream.rotate(later, b.less(later.block, endBlock));
  }

  void lowerLoad(tile::LoadOp load, Position next) {
    tile::MaskOp mask = operandMaskOf(load);
    ValueRange maskIndices = mask ? mask->getOperands().drop_front() : ValueRange();
    View view = isSpread(load)    ? streams[load]->acquire()
                : runsAhead(load) ? receive(load, next, maskIndices)
                                  : fetch(load);
    if (view.shape[Cols] == 1)
      broadcastLanes(b, view);

    Value tile = mask ? mask.getTile() : load.getTile();
    // The MXUs take weights either way round.
    OpOperand *use = contractionUse(tile);
    bool needsTranspose = view.transposed && !(use && use->getOperandNumber() == 1);
    if (mask) {
      Pair<Val> valid = {indexAt(b, mask.getValidRows(), evaluator.position),
                         indexAt(b, mask.getValidCols(), evaluator.position)};
      if (view.transposed)
        std::swap(valid[Rows], valid[Cols]);
      // Lanes are cleared on the way to the MXUs, in slots that are idle.
      if (!needsTranspose && view.shape[Cols] > 1 && bitsOf(mask.getFill()).is(0) &&
          !b.less(valid[Cols], view.shape[Cols]).is(0))
        view.validCols = std::exchange(valid[Cols], view.shape[Cols]);
      fillPadding(b, view, valid, bitsOf(mask.getFill()));
    }
    if (needsTranspose) {
      View upright = roomFor(tile, {view.shape[Cols], view.shape[Rows]}, view.elementBytes);
      transpose(b, view, upright);
      view = upright;
    }
    evaluator.residents[tile] = view;
  }

  void send(Stream &stream, const std::optional<View> &offsets) {
    stream.send(evaluator.position, offsets);
    if (isSingleBuffered)
      stream.drain();
  }

  void lowerStore(tile::StoreOp store) {
    Stream &stream = *streams[store];
    if (store == sumStore)
      return;
    if (filledStores.contains(store)) {
      evaluator.flush();
      return send(stream, std::nullopt);
    }
    std::optional<View> offsets = offsetsOf(stream);
    View buffer = stream.acquire();
    View upright = buffer.transposed ? allocateView(b, {buffer.shape[Cols], buffer.shape[Rows]},
                                                    buffer.elementBytes)
                                     : buffer;
    evaluator.write(store.getTile(), upright, [=, this, &stream] {
      if (buffer.transposed)
        transpose(b, upright, buffer);
      if (!isSpread(store))
        send(stream, offsets);
    });
  }

  View operandView(Value operand) {
    if (auto rounding = operand.getDefiningOp<arith::TruncFOp>();
        rounding && !evaluator.residents.contains(operand) &&
        evaluator.residents.contains(rounding.getIn()))
      operand = rounding.getIn();
    return evaluator.materialize(operand);
  }

  /// Contractions that add to one another's sums run together, when the last is reached.
  void lowerContract(tile::ContractOp last) {
    if (accumulatorOf(last))
      return;
    SmallVector<tile::ContractOp> chain = {last};
    Value initial = last.getSum();
    for (; initial.getDefiningOp<tile::ContractOp>() && accumulatorOf(initial);
         initial = chain.back().getSum())
      chain.push_back(initial.getDefiningOp<tile::ContractOp>());

    if (last->getParentOp() == mainLoop && !std::exchange(hasSpread, true))
      startSpreadParts();
    SmallVector<Product> products;
    for (tile::ContractOp contract : llvm::reverse(chain))
      products.push_back({operandView(contract.getLhs()), operandView(contract.getRhs())});
    Value replaced = carriedTileReplacedBy(initial);
    View sum = replaced ? evaluator.residents.at(replaced) : evaluator.allocate(last);
    bool inPlace = replaced == initial;
    Val fresh = isZero(initial);
    if (inPlace && startsFresh(cast<BlockArgument>(initial)))
      fresh = b.equal(evaluator.position.step, 0);
    else if (!inPlace && !isZero(initial))
      evaluator.write(initial, sum);
    evaluator.flush();
    PassHooks hooks{inPlace ? filler : nullptr};
    // Nothing follows the last block to hide its store, so its rows leave as they are complete.
    if (sumStore && inPlace && last->getParentOp() == mainLoop)
      hooks.rowsDone = [&](Val run, int64_t runs, Val applies) {
        Val isLastStep = b.equal(evaluator.position.step, b.sub(tripsOf(mainLoop), 1));
        lastBlockRuns = runs;
        streams[sumStore]->startPart({evaluator.position.block, 0}, run, runs,
                                     b.both(applies, b.both(isLastStep, b.sub(1, hasNextBlock))),
                                     sumCopy);
      };
    multiply(b, products, sum, fresh, hooks);
    evaluator.residents[last] = sum;
  }

  /// A sum that starts at zero needs no clearing, since the first step can replace it.
  static bool startsFresh(BlockArgument carried) {
    auto loop = cast<scf::ForOp>(carried.getOwner()->getParentOp());
    return accumulatorOf(carried) && isZero(loop.getTiedLoopInit(carried)->get());
  }

  /// The stream turns on to the block before, whose parts leave during this one.
  View acquireSum() {
    Stream &stream = *streams[sumStore];
    sumCopy = stream.currentCopy();
    View sum = stream.acquire();
    stream.flip();
    return sum;
  }

  void lowerLoop(scf::ForOp loop) {
    SmallVector<View> views;
    for (auto [carried, initial] : llvm::zip(loop.getRegionIterArgs(), loop.getInits())) {
      views.push_back(overlaps                       ? sumOf(blocksDone)
                      : sumStore && loop == mainLoop ? acquireSum()
                                                     : roomFor(loop.getTiedLoopResult(carried)));
      if (!startsFresh(carried))
        evaluator.write(initial, views.back());
    }
    evaluator.flush();

    Residents outside = evaluator.residents;
    Position start = evaluator.position;
    for (auto [carried, view] : llvm::zip(loop.getRegionIterArgs(), views))
      evaluator.residents[carried] = view;
    Val trips = tripsOf(loop);
    b.loop(0, trips, 1, [&](Val step) {
      Val isLast = b.equal(step, b.sub(trips, 1));
      Position next = {b.add(start.block, b.both(isLast, hasNextBlock)),
                       b.select(isLast, b.select(hasNextBlock, 0, step), b.add(step, 1))};
      evaluator.position.step = step;
      lowerBody(*loop.getBody(), next);
      for (auto [yielded, view] : llvm::zip(loop.getYieldedValues(), views))
        if (auto resident = evaluator.residents.find(yielded);
            resident == evaluator.residents.end() || resident->second.area != view.area)
          evaluator.write(yielded, view);
      evaluator.flush();
    });
    evaluator.residents = std::move(outside);
    evaluator.position = start;
    for (auto [result, view] : llvm::zip(loop.getResults(), views))
      evaluator.residents[result] = view;
  }

  Builder &b;
  tile::KernelOp kernel;
  LaunchTraits launches;
  bool spendsVmem, isSingleBuffered;
  /// Each block's epilogue runs beside the multiplies of the next.
  bool overlaps;
  scf::ForOp mainLoop;
  /// Two copies of the sum, and the code for a part of the epilogue.
  View sums;
  std::function<void(Val, int64_t)> filler;
  /// The store in whose buffers the sum is made, if any, and which of them holds this block's.
  Operation *sumStore = nullptr;
  Val sumCopy;
  /// The runs of rows in which the last block's sum leaves.
  int64_t lastBlockRuns = 1;
  Evaluator evaluator;
  /// The most blocks that one core runs.
  int64_t share = 1;
  Val blocksDone, hasNextBlock, endBlock;
  bool hasSpread = false;
  llvm::MapVector<Operation *, std::unique_ptr<Stream>> streams;
  /// The stores in whose buffers their tiles were made.
  DenseSet<Operation *> filledStores;
};

} // namespace

LogicalResult lowerKernel(OpBuilder &builder, const SystolicChip &chip, tile::KernelOp kernel,
                          LaunchTraits launches) {
  int64_t needed = 0;
  // Overlapping, keeping tiles and loading far ahead save time but cost VMEM, which the cost model
  // could only guess.
  SmallVector<std::pair<scf::ForOp, bool>> attempts;
  if (scf::ForOp loop = loopToOverlap(chip, kernel);
      loop && kernel.getGrid() > chip.cores && !ablationOf(kernel, singleBufferedAttr))
    attempts = {{loop, true}, {loop, false}};
  attempts.append({{nullptr, true}, {nullptr, false}});
  for (auto [overlapped, spendsVmem] : attempts) {
    auto routine = RoutineOp::create(builder, kernel.getLoc(), kernel.getSymName(), true, 0,
                                     kernel.getBody()->getNumArguments() * sizeof(int64_t));
    Builder b(chip, routine);
    b.unrolls = !overlapped && unrolledShareOf(chip, kernel) <= 1;
    if (b.unrolls || overlapped)
      routine->setAttr(interleaveAttr, builder.getUnitAttr());
    KernelLowering lowering(b, kernel, overlapped, spendsVmem, launches);
    lowering.emit();
    if (lowering.needsDma)
      return emitError(lowering.needsDma->getLoc(),
                       "with operands in VMEM each tensor must be used once, as one whole matrix, "
                       "but this one is cut up or rearranged; use smaller or plainer shapes, or "
                       "drop --operands");
    needed = b.vmemBytes();
    routine.setVmem(needed);
    if (needed <= (spendsVmem || overlapped ? vmemForTiles(chip) : chip.vmemBytesPerCore))
      return success();
    routine.erase();
  }
  return emitError(kernel.getLoc())
         << "the blocks of kernel " << kernel.getSymName() << " need " << needed
         << " bytes of VMEM, but a core has " << chip.vmemBytesPerCore
         << (launches.operandsInVmem ? "; use smaller shapes, or drop --operands"
                                     : "; use smaller blocks or a chip with more");
}

} // namespace weft::systolic
