#include "codegen/cuda/lowering/Attention.h"

namespace weft::cuda {
namespace {

/// Adds what the queries, keys and values are computed from. Fails if they cannot be staged.
bool addOperandSources(Attention attention, SetVector<Operation *> &sources) {
  Value queries = attention.scores.getLhs();
  for (Value operand :
       std::array<Value, 3>{queries, attention.scores.getRhs(), attention.sum.getRhs()}) {
    if (getElementTypeOrSelf(operand).isF32() ||
        getElementTypeOrSelf(operand) != getElementTypeOrSelf(queries))
      return false;
    sources.insert(operand.getDefiningOp());
  }
  return addElementwiseSources(sources) &&
         (!attention.loop || attention.loop.isDefinedOutsideOfLoop(queries));
}

class AttentionBuilder {
public:
  AttentionBuilder(ThreadBuilder &b, const Attention &attention)
      : b(b), attention(attention), loop(attention.loop), block(blockOf(attention.sum)),
        rows(attentionRowsPerWarp(block)), threads(block[Rows] / rows * warpSize),
        top(b.mul(b.digit(b.threadId(), warpSize, block[Rows] / rows), rows)),
        layout(placeAccumulators(b, {rows, block[Cols]}, {top, b.value(0)})),
        queries(this->attention.scores.getLhs(), Cols, Value(), threads),
        streamed{stream(this->attention.scores), stream(this->attention.sum)} {
    layout.holdsWholeRows = true;
  }

  int64_t build(const CudaChip &chip) {
    stageQueries();
    Slots initial = loop ? Distributor(b, layout).getAll(loop.getInitArgs()) : Slots();
    Slots accumulators =
        pipeline(b, chip, streamed, queryTile.bytes(), Distributor(b, {}).tripsOf(loop), initial,
                 [&](Value trip, const Terms &terms, const Slots &carried) {
                   return step(trip, terms, carried);
                 });
    if (loop) {
      Distributor distributor(b, layout);
      distributor.bindAll(loop.getResults(), accumulators);
      accumulators = attention.finish(distributor);
    }
    buildEpilogue(b, attention.epilogue, layout, accumulators, threads);
    return threads;
  }

private:
  Operand stream(tile::ContractOp op) {
    return {op.getRhs(), Rows, loop ? loop.getInductionVar() : Value(), threads};
  }

  /// Puts the queries at the start of shared memory, in time for the first step's barrier.
  void stageQueries() {
    // What must be converted first borrows the place of the pipeline.
    int64_t stage = queries.termBytes();
    b.reserveShared(stage + queries.stageBytes());
    bool isConverted = stage > 0 && queries.stageBytes() > 0;
    queries.prefetch(b, Value(), b.value(stage));
    b.commitCopies();
    if (queries.stageBytes() > 0 &&
        (isConverted || streamed[0].stageBytes() + streamed[1].stageBytes() == 0))
      b.awaitCopies(0);
    if (isConverted)
      b.barrier();
    queryTile = queries.prepare(b, Value(), b.value(stage), 0).at(attention.scores.getLhs());
    if (isConverted)
      b.barrier();
  }

  /// Returns what the loop carries, or the result if there is no loop.
  Slots step(Value trip, const Terms &terms, const Slots &carried) {
    Distributor distributor(b, layout);
    if (loop) {
      distributor.bind(loop.getInductionVar(), {trip});
      distributor.bindAll(loop.getRegionIterArgs(), carried);
    }
    contract(distributor, attention.scores, streamed[0], terms[0], [&](int64_t row, int64_t depth) {
      return queries.fragment(b, queryTile, top, row, depth);
    });
    Slots weights = distributor.get(attention.sum.getLhs());
    attention.reduceRows(distributor);
    contract(distributor, attention.sum, streamed[1], terms[1], [&](int64_t row, int64_t depth) {
      return fragmentOf(b, weights, block[K], row, depth);
    });
    return loop ? distributor.getAll(loop.getYieldedValues()) : attention.finish(distributor);
  }

  /// Translates `op`, whose left side's fragments `lhs` gives by their row and depth.
  void contract(Distributor &distributor, tile::ContractOp op, const Operand &rhs,
                const DenseMap<Value, SharedTile> &terms,
                function_ref<Slots(int64_t, int64_t)> lhs) {
    Slots accumulators = distributor.get(op.getSum());
    b.setLoc(op.getLoc());
    const SharedTile &tile = terms.at(op.getRhs());
    for (int64_t depth = 0; depth < tile.sizes[Rows]; depth += fragmentSide) {
      SmallVector<Slots> left;
      for (int64_t row = 0; row < rows; row += fragmentSide)
        left.push_back(lhs(row, depth));
      for (int64_t col = 0; col < tile.sizes[Cols]; col += fragmentSide)
        multiply(b, left, rhs.fragment(b, tile, b.value(0), col, depth), accumulators, col);
    }
    distributor.bind(op, accumulators);
  }

  ThreadBuilder &b;
  Attention attention;
  scf::ForOp loop;
  BlockShape block;
  /// Each warp owns `rows` rows, from `top`.
  int64_t rows, threads;
  Value top;
  ThreadLayout layout;
  Operand queries;
  SharedTile queryTile;
  /// The keys and the values.
  std::array<Operand, 2> streamed;
};

} // namespace

std::optional<Attention> Attention::match(tile::KernelOp kernel, tile::ContractOp scores,
                                          tile::ContractOp sum) {
  Attention attention{scores, sum, dyn_cast<scf::ForOp>(sum->getParentOp())};
  scf::ForOp loop = attention.loop;
  SetVector<Operation *> operands;
  if (scores->getBlock() != sum->getBlock() || !matchPattern(scores.getSum(), m_AnyZeroFloat()) ||
      sizesOf(scores) != sizesOf(sum.getLhs()) || !addOperandSources(attention, operands) ||
      !attentionFits(blockOf(sum), sizesOf(scores.getLhs())[Cols]))
    return std::nullopt;

  Value total = loop && loop.getNumResults() == 0 ? Value() : attention.total();
  if (!total || !total.hasOneUse() || total.getType() != sum.getType())
    return std::nullopt;
  // The loop over skipped keys is translated like the elementwise code after it.
  Operation *skipped = tile::isRareLoop(*total.user_begin()) ? *total.user_begin() : nullptr;
  if (skipped && !(total = skipped->getResults().back()).hasOneUse())
    return std::nullopt;
  auto normalised = dyn_cast<arith::MulFOp>(*total.user_begin());

  SmallVector<tile::StoreOp> stores;
  WalkResult walk = kernel.walk([&](Operation *op) {
    if (auto store = dyn_cast<tile::StoreOp>(op))
      (sizesOf(store.getTile())[Cols] == 1 ? attention.statistics : stores).push_back(store);
    auto reduction = dyn_cast<tile::ReduceOp>(op);
    bool strays = (reduction && reduction.getAxis() != Cols) ||
                  (isa<scf::ForOp>(op) && op != loop && op != skipped) ||
                  (isa<tile::StoreOp>(op) && op->getParentOp() != kernel);
    return strays ? WalkResult::interrupt() : WalkResult::advance();
  });
  std::optional<Epilogue> epilogue = Epilogue::of(normalised ? normalised : total, stores);
  // A guard against NaN reads the rows' weights, which the epilogue does not have.
  if (!epilogue && normalised && normalised->hasOneUse())
    if (auto guard = dyn_cast<arith::SelectOp>(*normalised->user_begin()))
      epilogue = Epilogue::of(guard, stores);
  if (walk.wasInterrupted() || !epilogue)
    return std::nullopt;
  attention.epilogue = *epilogue;

  for (auto load : sum->getBlock()->getOps<tile::LoadOp>())
    if (load->isBeforeInBlock(sum) && !load.getOffsets() && !operands.contains(load))
      attention.scoreLoads.push_back(load);
  return attention;
}

void Attention::reduceRows(Distributor &distributor) {
  for (auto reduction : sum->getBlock()->getOps<tile::ReduceOp>())
    if (reduction->isBeforeInBlock(sum))
      distributor.get(reduction);
}

Slots Attention::finish(Distributor &distributor) {
  for (tile::StoreOp store : statistics)
    distributor.store(VectorAccess(store));
  return distributor.get(epilogue.result);
}

int64_t buildAttention(ThreadBuilder &b, const CudaChip &chip, Attention attention) {
  b.setLoc(attention.sum.getLoc());
  return AttentionBuilder(b, attention).build(chip);
}

} // namespace weft::cuda
