// A long reduction with few results would leave multiprocessors idle.
#include "codegen/cuda/Passes.h"
#include "codegen/cuda/plan/Workload.h"
#include "codegen/cuda/transforms/KernelEdit.h"
#include "ir/tile/Indices.h"
#include "passes/Settings.h"
#include "passes/arithmetic/Lanes.h"

namespace weft::cuda {

#define GEN_PASS_DEF_SPLITK
#include "codegen/cuda/Passes.pass-decls.inc"

namespace {

using arithmetic::Lanes;
using tile::sizesOf;

/// About how many of a contraction's results a block merges.
constexpr int64_t mergedPerBlock = 512;
/// Up to so many parts of a reduction, each thread loads them all.
constexpr int64_t mostMergedSingly = 16;

template <typename Op>
Value index(ImplicitLocOpBuilder &b, Value lhs, int64_t rhs) {
  return b.createOrFold<Op>(lhs, arith::ConstantIndexOp::create(b, rhs));
}

/// What the blocks that share `loop` must combine. A reduction's accumulators are first reduced
/// across each block.
SmallVector<Value> partialsOf(scf::ForOp loop) {
  SmallVector<Value> partials(loop.getResults());
  for (Value &value : partials)
    while (value.hasOneUse() && isa<tile::ReduceOp>(*value.user_begin()))
      value = value.user_begin()->getResult(0);
  return partials;
}

/// Has a row for each part of each block, which holds the valid `sizes` of a tile.
struct Scratch {
  tile::BufferType type;
  Sizes sizes;
  int64_t pitch;

  Sizes strides() const { return {sizes[Cols], sizes[Cols] > 1}; }
};

/// For each loop of a kernel, one for each of its partials.
using Scratches = SmallVector<SmallVector<Scratch>>;

/// A copy of the kernel that merges the partials of the first loops. It then runs a part of the
/// next loop, or, if there is none, all that follows them.
class Stage : public KernelEdit {
public:
  Stage(tile::KernelOp kernel, int64_t splits, const Scratches &scratches)
      : KernelEdit(kernel),
        b(ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), kernel.getBody())), splits(splits),
        scratches(scratches), loops(kernel.getOps<scf::ForOp>()) {
    for (ArrayRef<Scratch> own : scratches)
      buffers.push_back(
          llvm::map_to_vector(own, [&](const Scratch &each) { return addBuffer(each.type); }));
  }

  void runPartOf(size_t number) {
    auto [block, part] = multiplyGrid(splits);
    scf::ForOp loop = loops[number];
    int64_t trips = *getConstantIntValue(loop.getUpperBound());
    loop.setUpperBound(arith::ConstantIndexOp::create(b, trips / splits));
    Value slot = arith::AddIOp::create(b, index<arith::MulIOp>(b, block, splits), part);
    Value skipped = index<arith::MulIOp>(b, part, trips / splits);
    b.setInsertionPointToStart(loop.getBody());
    Value step = tile::withLimit(arith::AddIOp::create(b, loop.getInductionVar(), skipped), trips);
    loop.getInductionVar().replaceAllUsesExcept(step, step.getDefiningOp());

    for (size_t earlier = 0; earlier < number; ++earlier)
      merge(earlier, block);
    if (loop.getNumResults() > 0)
      return storePartials(number, slot);
    // This is the loop of the stores. Those beside it are left to the first part.
    for (auto store : kernel.getOps<tile::StoreOp>()) {
      b.setInsertionPoint(store);
      Value unused = arith::MulIOp::create(b, store.getValidRows(), part);
      store.getValidRowsMutable().assign(arith::SubIOp::create(b, store.getValidRows(), unused));
    }
  }

  void finish() {
    int64_t rows = kernel.getBlock()[Rows], cols = kernel.getBlock()[Cols];
    int64_t used = scratches.back().back().sizes[Rows], height = rows;
    if (kernel.getBlock()[K] > 0) {
      int64_t enough = std::min<int64_t>(mergedPerBlock / cols, llvm::PowerOf2Ceil(used));
      height = std::clamp(enough, ceilDiv(warpSize, cols), rows);
    }
    auto [block, strip] = multiplyGrid(ceilDiv(used, height));
    Value top = index<arith::MulIOp>(b, strip, height);
    for (size_t number = 0; number < loops.size(); ++number)
      merge(number, block);
    if (height < rows)
      narrowToStrip(top, rows, height);
    kernel.setBlock({height, cols, 0});
  }

private:
  /// Makes `count` blocks of each. Returns the original's id, and which of them the block is.
  std::pair<Value, Value> multiplyGrid(int64_t count) {
    auto originals = llvm::to_vector(kernel.getOps<tile::BlockIdOp>());
    Value id = tile::BlockIdOp::create(b, b.getIndexType());
    Value original = index<arith::DivUIOp>(b, id, count);
    for (tile::BlockIdOp op : originals)
      op.replaceAllUsesWith(original);
    kernel.setGrid(kernel.getGrid() * count);
    return {original, index<arith::RemUIOp>(b, id, count)};
  }

  void storePartials(size_t number, Value slot) {
    kernel.walk([](tile::StoreOp store) { store.erase(); });
    b.setInsertionPointToEnd(kernel.getBody());
    for (auto [value, scratch, buffer] :
         llvm::zip(partialsOf(loops[number]), scratches[number], buffers[number])) {
      Value base = index<arith::MulIOp>(b, slot, scratch.pitch);
      Value rows = arith::ConstantIndexOp::create(b, scratch.sizes[Rows]);
      tile::StoreOp::create(b, value, buffer, base, rows,
                            arith::ConstantIndexOp::create(b, scratch.sizes[Cols]), Value(),
                            scratch.strides());
    }
  }

  /// Replaces a loop with what its parts have stored for `block`.
  void merge(size_t number, Value block) {
    scf::ForOp loop = loops[number];
    SmallVector<Value> partials = partialsOf(loop);
    if (auto reduction = partials.front().getDefiningOp<tile::ReduceOp>();
        reduction && splits > mostMergedSingly)
      return mergeAlong(static_cast<Axis>(reduction.getAxis()), number, block);
    b.setInsertionPointAfter(partials.back().getDefiningOp());
    SmallVector<SmallVector<Value>> tiles;
    for (auto [value, scratch, buffer] : llvm::zip(partials, scratches[number], buffers[number])) {
      Value start = index<arith::MulIOp>(b, block, splits * scratch.pitch);
      Value validRows = arith::ConstantIndexOp::create(b, scratch.sizes[Rows]);
      Value validCols = arith::ConstantIndexOp::create(b, scratch.sizes[Cols]);
      tiles.push_back(llvm::map_to_vector(llvm::seq(splits), [&](int64_t part) -> Value {
        return tile::LoadOp::create(b, value.getType(), buffer,
                                    index<arith::AddIOp>(b, start, part * scratch.pitch), validRows,
                                    validCols, Value(), scratch.strides());
      }));
    }
    if (tiles.size() > 1)
      mergeSoftmax(loop, tiles[0], tiles[1], tiles[2]);
    else
      partials.front().replaceAllUsesWith(combine(loop, tiles.front()));
  }

  /// Lays the parts side by side in the place of the accumulators, so that the reduction after the
  /// loop combines them, with a few loads for each thread.
  void mergeAlong(Axis axis, size_t number, Value block) {
    scf::ForOp loop = loops[number];
    Value accumulators = loop.getResult(0);
    const Scratch &scratch = scratches[number].front();
    auto identity = cast<SplatElementsAttr>(
        loop.getInitArgs().front().getDefiningOp<arith::ConstantOp>().getValue());
    b.setInsertionPointAfter(loop);
    Value start = index<arith::MulIOp>(b, block, splits * scratch.pitch);
    Sizes valid = scratch.sizes, strides = scratch.strides(), sizes = sizesOf(accumulators);
    strides[axis] = scratch.pitch;
    SmallVector<Value> tiles;
    for (int64_t part = 0; part < splits; part += sizes[axis]) {
      valid[axis] = std::min(splits - part, sizes[axis]);
      Value rows = arith::ConstantIndexOp::create(b, valid[Rows]);
      Value cols = arith::ConstantIndexOp::create(b, valid[Cols]);
      Value parts = tile::LoadOp::create(b, accumulators.getType(), buffers[number].front(),
                                         index<arith::AddIOp>(b, start, part * scratch.pitch), rows,
                                         cols, Value(), strides);
      tiles.push_back(tile::MaskOp::create(b, parts.getType(), parts, rows, cols,
                                           identity.getSplatValue<TypedAttr>()));
    }
    accumulators.replaceAllUsesWith(combine(loop, tiles));
  }

  /// With the op by which the loop takes in a step.
  Value combine(scf::ForOp loop, ArrayRef<Value> tiles) {
    Operation *op = loop.getYieldedValues().front().getDefiningOp();
    StringAttr name = isa<tile::ContractOp>(op) ? b.getStringAttr(arith::AddFOp::getOperationName())
                                                : op->getName().getIdentifier();
    OpBuilder &builder = b;
    Value all = tiles.front();
    for (Value tile : tiles.drop_front())
      all = builder.create(op->getLoc(), name, {all, tile}, all.getType())->getResult(0);
    return all;
  }

  /// Takes each split's share of what OnlineSoftmax carries.
  void mergeSoftmax(scf::ForOp loop, ArrayRef<Value> greatest, ArrayRef<Value> totals,
                    ArrayRef<Value> accumulators) {
    auto lanes = [&](Value tile) { return Lanes(b, tile); };
    Lanes top = lanes(greatest.front()), total = 0.0, sum = 0.0;
    for (Value other : greatest.drop_front())
      top = max(top, lanes(other));
    for (int64_t part = 0; part < splits; ++part) {
      Lanes weight =
          arithmetic::apply<math::Exp2Op>((lanes(greatest[part]) - top) * llvm::numbers::log2e);
      total = total + lanes(totals[part]) * weight;
      sum = sum + lanes(accumulators[part]) * broadcast(weight, sizesOf(accumulators[part]));
    }
    loop->replaceAllUsesWith(ValueRange{top.value(), total.value(), sum.value()});
  }

  /// Makes the elementwise kernel work on `height` of its tiles' `rows`, from `top` on. A strip may
  /// have no valid row, which the lowering allows.
  void narrowToStrip(Value top, int64_t rows, int64_t height) {
    int64_t covered = roundUp(scratches.back().back().sizes[Rows], height);
    DenseSet<Value> wasTall;
    auto moveDown = [&](auto access) {
      Value skipped = index<arith::MulIOp>(b, top, access.getStrides()[Rows]);
      access.getBaseMutable().assign(b.createOrFold<arith::AddIOp>(access.getBase(), skipped));
      Value left = b.createOrFold<arith::SubIOp>(access.getValidRows(), top);
      bool isWhole = getConstantIntValue(access.getValidRows()) >= covered;
      access.getValidRowsMutable().assign(
          isWhole ? arith::ConstantIndexOp::create(b, height).getResult()
                  : index<arith::MinSIOp>(b, left, height));
    };
    for (Operation &op : *kernel.getBody()) {
      b.setInsertionPoint(&op);
      auto store = dyn_cast<tile::StoreOp>(op);
      Value tile = store ? Value(store.getTile()) : op.getResult(0);
      auto type = dyn_cast<VectorType>(tile.getType());
      if (store && wasTall.contains(tile))
        moveDown(store);
      if (store || !type || type.getDimSize(Rows) != rows)
        continue;
      type = VectorType::Builder(type).setDim(Rows, height);
      tile.setType(type);
      wasTall.insert(tile);
      TypeSwitch<Operation *>(&op)
          .Case([&](tile::LoadOp load) { moveDown(load); })
          .Case([&](tile::IotaOp iota) {
            iota.getStartMutable().assign(b.createOrFold<arith::AddIOp>(iota.getStart(), top));
          })
          .Case([&](arith::ConstantOp constant) {
            constant.setValueAttr(cast<SplatElementsAttr>(constant.getValue()).resizeSplat(type));
          });
    }
  }

  ImplicitLocOpBuilder b;
  int64_t splits;
  const Scratches &scratches;
  SmallVector<scf::ForOp> loops;
  SmallVector<SmallVector<Value>> buffers;
};

Scratches scratchesFor(tile::KernelOp kernel, int64_t splits) {
  int64_t rows = kernel.getBlock()[Rows], used = 1;
  kernel.walk([&](tile::StoreOp store) {
    used = std::max(used, getConstantIntValue(store.getValidRows()).value_or(rows));
  });
  Scratches scratches;
  for (auto loop : kernel.getOps<scf::ForOp>())
    scratches.push_back(llvm::map_to_vector(partialsOf(loop), [&](Value value) {
      Sizes sizes = {std::min(sizesOf(value)[Rows], used), sizesOf(value)[Cols]};
      int64_t slots = kernel.getGrid() * splits, pitch = roundUp(product(sizes), longestRun);
      auto layout =
          graph::LayoutAttr::get(kernel.getContext(), {0}, {1}, 1, longestRun, slots, pitch, false);
      auto tensor = RankedTensorType::get({slots, pitch}, getElementTypeOrSelf(value), layout);
      return Scratch{tile::BufferType::get(kernel.getContext(), tensor), sizes, pitch};
    }));
  return scratches;
}

void split(tile::KernelOp whole, int64_t splits, SymbolTable &symbols, const Chip &chip,
           ArrayRef<tile::LaunchOp> launches) {
  Scratches scratches = scratchesFor(whole, splits);
  int64_t loops = std::ssize(scratches), count = loops + !scratches.back().empty();
  SmallVector<tile::BufferType> types;
  int64_t bytes = 0;
  for (ArrayRef<Scratch> own : scratches)
    for (const Scratch &scratch : own)
      bytes += types.emplace_back(scratch.type).getSizeInBytes();
  whole.setSeconds(APFloat(whole.getSeconds().convertToDouble() / loops));
  whole.setBytes((whole.getBytes() + bytes) / loops);

  SmallVector<KernelEdit, 2> stages;
  symbols.remove(whole);
  for (int64_t number = 0; number < count; ++number) {
    auto kernel = cast<tile::KernelOp>(whole->clone());
    if (number > 0)
      kernel.setSymName(whole.getSymName().str() +
                        (number + 1 < count ? fmt::format("_pass{}", number + 1) : "_merge"));
    symbols.insert(kernel, whole->getIterator());
    Stage stage(kernel, splits, scratches);
    if (number < loops) {
      stage.runPartOf(number);
    } else {
      stage.finish();
      kernel->setDiscardableAttrs(ArrayRef<NamedAttribute>());
      kernel.setFlops(0);
      kernel.setPaddedFlops(0);
      kernel.setBytes(bytes);
      kernel.setSeconds(APFloat(mergeSeconds(chip, bytes, splits)));
    }
    stages.emplace_back(static_cast<KernelEdit &>(stage)).settle();
  }
  whole.erase();

  for (tile::LaunchOp launch : launches) {
    ImplicitLocOpBuilder b(launch.getLoc(), launch);
    SmallVector<Value> buffers(launch->getOperands());
    for (tile::BufferType type : types)
      buffers.push_back(tile::AllocOp::create(b, type, IntegerAttr()));
    for (KernelEdit &stage : stages)
      stage.launch(launch, buffers);
    launch.erase();
  }
}

/// Whether `splits` blocks can each take as many trips of each of the kernel's loops. Only the last
/// of several may store.
bool canSplit(tile::KernelOp kernel, int64_t splits) {
  auto loops = llvm::to_vector(kernel.getOps<scf::ForOp>());
  auto suits = [&](scf::ForOp loop) {
    std::optional<int64_t> trips = getConstantIntValue(loop.getUpperBound());
    bool sums = loop.getNumResults() == 1, attends = loop.getNumResults() == 3 && loops.size() == 1;
    bool stores = loop.getNumResults() == 0 && loop == loops.back() && loops.size() > 1;
    return trips && *trips % splits == 0 && (sums || attends || stores);
  };
  return splits > 1 && !loops.empty() && (loops.size() == 1 || kernel.getBlock()[K] == 0) &&
         llvm::all_of(loops, suits);
}

struct SplitK : impl::SplitKBase<SplitK> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    FailureOr<Chip> chip = chipOf(getOperation());
    if (failed(chip))
      return signalPassFailure();
    for (auto &[kernel, launches] : launchesIn(getOperation())) {
      if (!kernel->hasAttr(splitKAttr))
        continue;
      int64_t splits = cast<IntegerAttr>(kernel->removeAttr(splitKAttr)).getInt();
      if (!chip->cuda() || !canSplit(kernel, splits)) {
        kernel.emitOpError("cannot be split as ")
            << splitKAttr << " says; set split_k in its schedule, before weft-emit-tiles";
        return signalPassFailure();
      }
      split(kernel, splits, symbols, *chip, launches);
    }
  }
};

} // namespace
} // namespace weft::cuda
