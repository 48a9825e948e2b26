#include "codegen/cuda/CostModel.h"

#include "codegen/cuda/hopper/CostModel.h"
#include "codegen/cuda/hopper/Plan.h"

namespace weft::cuda {
namespace {

// Assumed, as in Workload.h.
constexpr double barrierCycles = 40, shuffleCycles = 25, blockStartCycles = 200;
constexpr double portBytesPerCycle = 64, l2OverHbmBandwidth = 2;
constexpr double instructionsPerOp = 2, instructionsPerAccess = 6;
/// Hopper reaches its full tensor rate only through wgmma.
constexpr double mmaSyncFlopsPerCycle = 2560;
/// The least that a memory access costs: a pair of sectors.
constexpr int64_t granuleBytes = 64;
constexpr int64_t maxResidentBlocks = 32, mmaFlops = 2 * 16 * 8 * 16;

/// What one block holds, and what it asks of each unit over its life.
struct BlockCost {
  int64_t threads = 0, registers = 0, sharedBytes = 0;
  double l2Bytes = 0, sharedTraffic = 0, tensorFlops = 0, instructions = 0;
  /// What it reads more than once.
  double revisitedBytes = 0;
  /// Cycles of waiting that only other blocks can fill.
  double stallCycles = 0;
};

/// For the skeletons whose blocks each take one tile.
class Estimator : Workload {
public:
  /// `threads` is as in Strategy.
  explicit Estimator(const Workload &load, int64_t threads = 0)
      : Workload(load), threads(threads) {}

  std::optional<double> seconds() const {
    if (!llvm::isPowerOf2_64(block[Cols]))
      return std::nullopt;
    std::optional<BlockCost> cost = kernel.attention          ? attention()
                                    : kernel.hasContraction() ? contraction()
                                                              : elementwise();
    if (!cost)
      return std::nullopt;
    int64_t resident = std::min({maxResidentBlocks, blocksBySharedMemory(gpu, cost->sharedBytes),
                                 gpu.threadsPerMultiprocessor / cost->threads,
                                 gpu.registersPerMultiprocessor / cost->threads / cost->registers});
    if (resident == 0)
      return std::nullopt;

    // The busiest multiprocessor sets the time. In each wave, one block's stalls overlap the
    // work of the others.
    int64_t queue = ceilDiv(blocks, gpu.multiprocessors), waves = ceilDiv(queue, resident);
    int64_t warps = std::min(queue, resident) * cost->threads / warpSize;
    double schedulersUsed = std::min(1.0, static_cast<double>(warps) / schedulers);
    double busy =
        overlapped({cost->tensorFlops / mmaFlopsPerCycle() / schedulersUsed,
                    cost->instructions / instructionsPerCycle / schedulersUsed,
                    cost->sharedTraffic / sharedBytesPerCycle, cost->l2Bytes / portBytesPerCycle});
    busy = std::max(busy, blockStartCycles);
    double cycles = overlapped({(queue - waves) * busy, waves * cost->stallCycles}) + waves * busy;
    double l2Seconds = blocks * cost->l2Bytes / (l2OverHbmBandwidth * chip.hbmBytesPerSecond);
    // Passes over rows that the L2 cache cannot hold between them read them from HBM again.
    double held = std::min(queue, resident) * gpu.multiprocessors * cost->revisitedBytes;
    double rereads = 2 * held > gpu.l2Bytes ? blocks * cost->revisitedBytes * kernel.reductions : 0;
    // A contraction's block has no copies in flight while it starts, or passes its sums around.
    // That takes about as long as three steps.
    double idleShare = kernel.hasContraction() ? 3.0 / (steps + 3) / resident : 0;
    return gpu.launchSeconds +
           overlapped({cycles / chip.clockHz, l2Seconds,
                       hbmSeconds() * (1 + idleShare) + rereads / chip.hbmBytesPerSecond});
  }

private:
  double mmaFlopsPerCycle() const { return std::min(tensorFlopsPerCycle(), mmaSyncFlopsPerCycle); }
  double sectorBytes(const AccessProfile &access) const { return traffic(access, granuleBytes); }

  /// One thread's instructions for one pass over the code outside any contraction.
  static double instructionsUnder(const KernelProfile &kernel, const ThreadMap &map) {
    double instructions = instructionsPerOp * kernel.elementwiseOps * map.slots();
    for (const AccessProfile &access : kernel.accesses) {
      if (access.spans[Depth])
        continue;
      double count = 1;
      for (Axis axis : {Rows, Cols})
        if (access.spans[axis])
          count *= ceilDiv(map[axis].slots, access.contiguous == axis ? map[axis].run : 1);
      instructions += instructionsPerAccess * (count + 2);
    }
    return instructions;
  }

  /// Only a small tensor or a lack of registers is a reason for accesses of less than a vector.
  bool narrowsVectorsNeedlessly(const ThreadMap &map, Runs runs) const {
    auto isNarrowed = [&](Axis axis) {
      return map[axis].run < std::min(runs.lengths[axis], kernel.extents[axis]);
    };
    return (isNarrowed(Rows) || isNarrowed(Cols)) &&
           (tile[Rows] < kernel.extents[Rows] || tile[Cols] < kernel.extents[Cols]) &&
           elementwiseRegisters(kernel, product(runs.lengths)) <= registerBudget;
  }

  std::optional<BlockCost> elementwise() const {
    if (product(tile) < warpSize)
      return std::nullopt;
    Runs runs = runsFor(kernel.accesses);
    ThreadMap map = mapThreads(tile, runs, threads > 0 ? threads : threadsFor(tile, runs));
    BlockCost cost{map.threads(), elementwiseRegisters(kernel, map.slots())};
    if (cost.threads > maxThreads) {
      // So many hold a long row between them, which leaves no register for loading ahead.
      constexpr int64_t addressing = 24;
      cost.registers = gpu.registersPerMultiprocessor / cost.threads;
      if (steps > 1 || addressing + map.slots() * kernel.liveWords > cost.registers)
        return std::nullopt;
    }
    if (map.slots() > maxSlots || (cost.registers > registerBudget && map.slots() > 1))
      return std::nullopt;
    cost.registers = std::min(cost.registers, registerBudget);
    if (narrowsVectorsNeedlessly(map, runs))
      return std::nullopt;

    // Over several steps, each reduction and then the stores are loops that load the inputs again.
    bool storesTiles = llvm::any_of(kernel.accesses, [&](const AccessProfile &access) {
      return access.isStore && access.spans[kernel.reduced[Cols] ? Cols : Rows];
    });
    int64_t passes = steps > 1 ? kernel.reductions + storesTiles : 1;
    for (const AccessProfile &access : kernel.accesses) {
      // Each warp that holds a copy of a row loads it.
      bool isSharedRow = kernel.reductions > 0 && !access.spans[Rows] && access.spans[Cols];
      int64_t loads = passes * (isSharedRow ? map[Rows].warps() : 1);
      cost.l2Bytes += sectorBytes(access) * steps * (access.isStore ? 1 : loads);
      if (passes > 1 && !access.isStore && !isSharedRow)
        cost.revisitedBytes += sectorBytes(access) * steps;
    }
    // On average a loop repeats half of the arithmetic.
    double perThread = instructionsUnder(kernel, map) * steps * (passes + 1) / 2;
    cost.stallCycles = memoryLatencyCycles * steps * passes;
    for (Axis axis : {Rows, Cols}) {
      if (!kernel.reduced[axis])
        continue;
      int64_t shuffles = llvm::Log2_64(map[axis].lanes()), warps = map[axis].warps();
      perThread += kernel.reductions * 2 * (shuffles + warps - 1) * map[across(axis)].slots;
      cost.stallCycles +=
          kernel.reductions * (shuffles * shuffleCycles + (warps > 1 ? 2 * barrierCycles : 0));
      if (warps > 1)
        cost.sharedBytes += warps * tile[across(axis)] * sizeof(int64_t);
    }
    cost.instructions = perThread * cost.threads;
    return cost;
  }

  std::optional<BlockCost> contraction() const {
    int64_t terms = kernel.exactContraction ? splitTerms : 1;
    int64_t products = kernel.exactContraction ? splitProducts : 1;
    Sizes warps = warpsFor(tile, kernel.exactContraction);
    Sizes part = {tile[Rows] / warps[Rows], tile[Cols] / warps[Cols]};
    BlockCost cost{product(warps) * warpSize};
    if (cost.threads > maxThreads)
      return std::nullopt;

    int64_t sumBytes = product(tile) * sizeof(float), stageBytes = 0, convertedBytes = 0;
    // In shared memory, while the tensor cores stand idle.
    double serialTraffic = 2.0 * sumBytes;
    for (const AccessProfile &access : kernel.accesses) {
      cost.l2Bytes += sectorBytes(access) * (access.spans[Depth] ? steps : 1);
      if (!access.spans[Depth])
        continue;
      auto bytes = static_cast<int64_t>(bytesWithin(access, block));
      int64_t elements = bytes / access.elementBytes;
      bool converted = kernel.exactContraction || access.elementBytes != bf16Bytes;
      stageBytes += bytes;
      cost.instructions += steps * instructionsPerAccess *
                           (access.contiguous ? ceilDiv(bytes, vectorBytes) : elements);
      if (converted) {
        convertedBytes += terms * elements * bf16Bytes;
        serialTraffic += steps * (bytes + terms * elements * bf16Bytes);
        cost.instructions += steps * elements * terms * terms;
      }
    }
    int64_t stages = stagesFor(gpu, stageBytes, convertedBytes);
    if (stages < 3)
      return std::nullopt;
    cost.sharedBytes = std::max(std::min(stages, steps) * stageBytes + convertedBytes, sumBytes);

    int64_t fragmentBytes = terms * (part[Rows] + part[Cols]) * bf16Bytes;
    cost.sharedTraffic =
        steps * (stageBytes + product(warps) * block[Depth] * fragmentBytes) + serialTraffic;
    cost.tensorFlops = 2.0 * product(block) * products * steps;
    ThreadMap strip = mapEpilogue(kernel, tile, cost.threads);
    int64_t rounds = product(tile) / cost.threads / strip.slots();
    double epilogueInstructions = rounds * instructionsUnder(kernel, strip) * cost.threads;
    cost.instructions += cost.tensorFlops / mmaFlops * warpSize + epilogueInstructions;

    int64_t sums = product(part) / warpSize * (kernel.exactContraction ? 2 : 1);
    cost.registers = std::min(
        std::max(sums + fragmentBytes / 4 + 32, elementwiseRegisters(kernel, strip.slots())),
        registerBudget);
    // A step waits at its barriers, and for its copies if the steps before it were too short.
    double tensorCycles = cost.tensorFlops / mmaFlopsPerCycle();
    double copyCycles = std::max(memoryLatencyCycles / (stages - 1) - tensorCycles / steps, 0.0);
    cost.stallCycles =
        2 * memoryLatencyCycles + steps * (barrierCycles * (convertedBytes ? 3 : 1) + copyCycles);
    // Nor do a block's own products overlap its conversions or its epilogue.
    cost.stallCycles += std::min(tensorCycles, serialTraffic / sharedBytesPerCycle +
                                                   epilogueInstructions / instructionsPerCycle);
    return cost;
  }

  /// An upper estimate for a thread of attention that holds these many sums and scores.
  int64_t attentionRegisters(int64_t sums, int64_t scores) const {
    constexpr int64_t addressing = 48, boundsChecks = 16;
    bool isRagged = !llvm::isPowerOf2_64(kernel.attention->head);
    for (Axis axis : {Rows, Cols, Depth})
      isRagged |= kernel.extents[axis] % block[axis] != 0;
    return addressing + (isRagged ? boundsChecks : 0) + sums +
           static_cast<int64_t>(scores * registersPerScore());
  }

  std::optional<BlockCost> attention() const {
    constexpr int64_t shufflesPerStep = 4;
    int64_t head = headBlockOf(kernel);
    if (!attentionFits(block, head))
      return std::nullopt;
    int64_t rows = attentionRowsPerWarp(block), warps = block[Rows] / rows;
    int64_t sums = rows * block[Cols] / warpSize, scores = rows * block[Depth] / warpSize;
    BlockCost cost{warps * warpSize, attentionRegisters(sums, scores)};
    bool isSmallest = product(block) == fragmentSide * fragmentSide * fragmentSide;
    if (scores > 2 * maxSlots || (cost.registers > registerBudget && !isSmallest))
      return std::nullopt;

    double trips = Workload::trips();
    for (const AccessProfile &access : kernel.accesses)
      cost.l2Bytes += sectorBytes(access) * (access.spans[Depth] ? trips : 1);

    int64_t queries = block[Rows] * head, stageBytes = 0, convertedBytes = 0;
    int64_t keys = head * block[Depth], values = block[Depth] * block[Cols];
    double perStep = 0;
    for (auto [access, elements] :
         {std::pair(kernel.accesses[1], keys), std::pair(kernel.accesses[2], values)}) {
      int64_t bytes = elements * access.elementBytes;
      stageBytes += bytes;
      perStep += instructionsPerAccess * (access.contiguous ? bytes / vectorBytes : elements);
      if (access.elementBytes != bf16Bytes || !access.contiguous) {
        convertedBytes += elements * bf16Bytes;
        perStep += elements;
      }
    }
    int64_t queryBytes = queries * bf16Bytes, sumBytes = product(tile) * sizeof(float);
    int64_t stages = stagesFor(gpu, stageBytes, queryBytes + convertedBytes);
    if (stages < 3 && !isSmallest)
      return std::nullopt;
    int64_t queryElementBytes = kernel.accesses.front().elementBytes;
    int64_t unconverted = queryElementBytes == bf16Bytes ? 0 : queries * queryElementBytes;
    int64_t ringBytes = std::min(stages, steps) * stageBytes + convertedBytes;
    cost.sharedBytes = std::max(queryBytes + std::max(ringBytes, unconverted), sumBytes);
    // Every warp reads all the keys and values.
    cost.sharedTraffic = trips * (stageBytes + 3 * convertedBytes + queryBytes +
                                  warps * (keys + values) * bf16Bytes) +
                         2.0 * sumBytes;
    cost.tensorFlops = 2.0 * trips * block[Rows] * (keys + values);

    int64_t perScore = softmaxInstructions + kernel.attention->scoreOps;
    for (const AccessProfile &access : ArrayRef(kernel.accesses).drop_front(kernel.operandCount()))
      if (access.spans[Depth])
        perScore += access.spans[Rows] ? instructionsPerAccess / 2 : 1;
    double softmax = trips * (scores * perScore + sums) * cost.threads;
    KernelProfile epilogue = Workload::epilogue();
    ThreadMap strip = mapEpilogue(epilogue, tile, cost.threads);
    double epilogueInstructions =
        instructionsUnder(epilogue, strip) * product(tile) / strip.slots();
    cost.instructions =
        trips * perStep + cost.tensorFlops / mmaFlops * warpSize + softmax + epilogueInstructions;
    cost.registers = std::min(
        std::max(cost.registers, elementwiseRegisters(epilogue, strip.slots())), registerBudget);

    double tensorCycles = cost.tensorFlops / mmaFlopsPerCycle();
    double copyCycles = std::max(memoryLatencyCycles / (stages - 1) - tensorCycles / trips, 0.0);
    cost.stallCycles =
        2 * memoryLatencyCycles + trips * (barrierCycles * (convertedBytes ? 3 : 1) + copyCycles +
                                           shufflesPerStep * shuffleCycles);
    // A warp's softmax falls between its two products, so it overlaps only those of other warps.
    cost.stallCycles +=
        std::min(tensorCycles, (softmax + epilogueInstructions) / instructionsPerCycle);
    return cost;
  }

  int64_t threads;
};

/// The same kernel, with its operands rounded by other kernels. Adds the time of those.
KernelProfile withRoundedOperands(const Chip &chip, KernelProfile kernel, double &seconds) {
  for (AccessProfile &access : MutableArrayRef(kernel.accesses).take_front(kernel.operandCount())) {
    if (!std::exchange(access.isCast, false))
      continue;
    seconds += streamingSeconds(chip, access.tensorElements * (access.elementBytes + bf16Bytes));
    access.elementBytes = bf16Bytes;
    --kernel.elementwiseOps;
  }
  return kernel;
}

/// Weighs the skeletons that could run the kernel with its loop in `parts`.
std::optional<Strategy> chooseSkeleton(const Chip &chip, const KernelProfile &kernel,
                                       BlockShape block, int64_t parts) {
  std::optional<Strategy> best;
  auto consider = [&](int64_t threads) {
    std::optional<double> seconds =
        Estimator(Workload(chip, kernel, block, parts), threads).seconds();
    if (seconds && (!best || *seconds < best->seconds))
      best = {.parts = parts, .threads = threads, .seconds = *seconds};
  };
  consider(0);
  // With fewer threads a reduction exchanges less, and with more it holds a longer row.
  if (kernel.reductions > 0) {
    int64_t elements = block[Rows] * block[Cols];
    int64_t usual = threadsFor({block[Rows], block[Cols]}, runsFor(kernel.accesses));
    for (int64_t threads = std::max(elements / maxSlots, warpSize); threads < usual; threads *= 2)
      consider(threads);
    if (block[Rows] == 1 && elements / maxSlots > maxThreads)
      consider(elements / maxSlots);
  }
  if (!hopper::hasWarpgroups(*chip.cuda()) || !kernel.hasContraction() || kernel.exactContraction)
    return best;
  Strategy strategy{.usesWarpgroups = true, .parts = parts};
  KernelProfile rounded = withRoundedOperands(chip, kernel, strategy.otherSeconds);
  std::optional<double> seconds = hopper::estimateSeconds(Workload(chip, rounded, block, parts));
  strategy.seconds = seconds.value_or(0);
  // What warpgroups can run as it is, they run: there the two estimates differ only in guesses.
  bool isBetter = !best || strategy.otherSeconds == 0 || strategy.total() < best->total();
  return seconds && isBetter ? strategy : best;
}

/// Whether all that follows the kernel's one loop can wait for the loop's parts to be merged.
bool canSplit(const KernelProfile &kernel) {
  // The kernel that merges cuts tiles between any two rows.
  if (llvm::any_of(kernel.accesses, [](const AccessProfile &access) {
        return access.rowRun > 0 && !access.spans[Depth] && !access.spans[Head];
      }))
    return false;
  if (kernel.hasContraction())
    return !kernel.attention || !kernel.attention->isCausal;
  return kernel.reductions == 1 && kernel.serialSteps == 1 &&
         llvm::none_of(kernel.accesses, [&](const AccessProfile &access) {
           return access.isStore && ((kernel.reduced[Rows] && access.spans[Rows]) ||
                                     (kernel.reduced[Cols] && access.spans[Cols]));
         });
}

/// Rows over nested loops pay where they fill the tensor cores, and leave vectors whole.
bool suitsRows(const KernelProfile &kernel, int64_t rows) {
  return kernel.rowGroup == 1 ||
         (kernel.hasContraction() && rows >= kernel.rowGroup &&
          llvm::none_of(kernel.accesses, [&](const AccessProfile &access) {
            return access.contiguous == Rows && (access.rowRun > 0 || rows % kernel.rowGroup != 0);
          }));
}

/// What is left of the kernel when another does all that follows its loop.
KernelProfile withoutEpilogue(KernelProfile kernel) {
  if (!kernel.hasContraction())
    return kernel;
  llvm::erase_if(kernel.accesses, [](const AccessProfile &access) {
    return !access.spans[Depth] && !access.spans[Head];
  });
  kernel.accesses.push_back({sizeof(float), true, {true, true}, Cols});
  kernel.elementwiseOps =
      kernel.operandCount() + (kernel.attention ? kernel.attention->scoreOps : 0);
  return kernel;
}

} // namespace

SmallVector<int64_t> blockSizes(const KernelProfile &kernel, Axis axis) {
  if (axis == Head)
    return {headBlockOf(kernel)};
  int64_t smallest = axis == Rows ? 1 : 2,
          largest =
              (axis == Cols && kernel.reduced[Cols] ? hardwareThreads : maxThreads) * maxSlots;
  if (kernel.hasContraction()) {
    smallest = fragmentSide;
    largest = 256;
  }
  // However small the tensor, a block needs an element for each thread of a warp.
  int64_t enough = std::max(kernel.extents[axis], axis == Cols ? warpSize : 1);
  // TMA can pay even where a warpgroup's rows are mostly padding.
  if (axis == Rows && kernel.hasContraction())
    enough = std::max(enough, hopper::slabRows);
  SmallVector<int64_t> sizes = {smallest};
  while (sizes.back() < std::min(enough, largest))
    sizes.push_back(2 * sizes.back());
  // For warpgroups, a width between the last two often leaves a much smaller last wave.
  if (axis == Cols && kernel.hasContraction() && !kernel.attention && sizes.back() == largest)
    sizes.push_back(largest / 4 * 3);
  return sizes;
}

std::optional<Strategy> chooseStrategy(const Chip &chip, const KernelProfile &kernel,
                                       BlockShape block, bool maySplit) {
  constexpr int64_t mostParts = 32, mostWaves = 4;
  if (!suitsRows(kernel, block[Rows]))
    return std::nullopt;
  std::optional<Strategy> best = chooseSkeleton(chip, kernel, block, 1);
  Workload whole(chip, kernel, block);
  int64_t most = std::min(mostParts, mostWaves * whole.gpu.multiprocessors / whole.blocks);
  if (!best || most < 2 || !maySplit || !llvm::isPowerOf2_64(block[Cols]) || !canSplit(kernel))
    return best;

  KernelProfile partial = withoutEpilogue(kernel);
  double resultBytes = sizeof(float) * whole.blocks;
  for (Axis axis : {Rows, Cols})
    resultBytes *= kernel.reduced[axis] ? 1 : std::min(block[axis], kernel.extents[axis]);
  for (int64_t parts = 2; parts <= most; ++parts) {
    std::optional<Strategy> split =
        whole.steps % parts == 0 ? chooseSkeleton(chip, partial, block, parts) : std::nullopt;
    if (!split)
      continue;
    split->otherSeconds += streamingSeconds(chip, parts * resultBytes);
    if (split->total() < best->total())
      best = split;
  }
  return best;
}

std::optional<double> estimateSeconds(const Chip &chip, const KernelProfile &kernel,
                                      BlockShape block) {
  std::optional<Strategy> strategy = chooseStrategy(chip, kernel, block);
  return strategy ? std::optional(strategy->total()) : std::nullopt;
}

} // namespace weft::cuda
