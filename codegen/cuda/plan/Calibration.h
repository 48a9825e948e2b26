// The cost model's constants. They are fitted together to kernels that were timed on an H100 and an
// H200, and assumed for other chips. Each stands for a cause, but also absorbs those that the model
// leaves out, so it may differ from a microbenchmark's figure. Rates are one multiprocessor's.
#pragma once

namespace weft::cuda {

// Memory.

/// The share of its bandwidth that HBM delivers.
constexpr double hbmEfficiency = 0.907;
constexpr double hbmLatencyCycles = 436;
constexpr double l2LatencyCycles = 245;
/// From the L2 cache: while every multiprocessor asks, to a lone one, and through TMA.
constexpr double l2BytesPerCycle = 45.4;
constexpr double portBytesPerCycle = 88.9;
constexpr double tmaBytesPerCycle = 75.7;
/// The time lost, in bytes, wherever a tile's lines end before the tensor's.
constexpr double operandBreakBytes = 4.15;
constexpr double breakBytes = 15.3;
/// As multiples of the L2 cache's size, the bytes up to which all hit and from which all miss: of a
/// whole model from run to run, of one kernel's tensors, and of what a later pass reads again.
constexpr double modelFitsL2 = 0.0629;
constexpr double modelMissesL2 = 0.781;
constexpr double kernelFitsL2 = 0.102;
constexpr double kernelMissesL2 = 0.156;
constexpr double rereadFitsL2 = 0.367;
constexpr double rereadMissesL2 = 1.29;

// Elementwise code and reductions.

constexpr double blockStartCycles = 128;
/// To fetch an instruction for the first time.
constexpr double fetchCycles = 7.24;
constexpr double warpsToSaturate = 1.28;
/// The share of its estimated registers that a thread really has.
constexpr double registerShare = 0.727;
constexpr double instructionsPerThread = 4.82;
constexpr double instructionsPerOp = 0.434;
constexpr double instructionsPerAccess = 2.02;
/// For each element that a reduction takes in, and for each exchange between threads.
constexpr double combineInstructions = 0.126;
constexpr double exchangeInstructions = 7.77;
constexpr double shuffleCycles = 12.5;
constexpr double barrierCycles = 84.7;
/// The latencies that a loop's step waits, for each element of a thread. ptxas unrolls short steps.
constexpr double stallLatenciesPerSlot = 0.0411;
/// The traffic that each further instruction adds, if a thread's run is stored in pieces.
constexpr double narrowStoreCost = 2.12;

// Merging the parts of split-K, in a kernel of its own or in the next pass.

constexpr double mergeLatencies = 4.08;
constexpr double mergeBytesPerCycle = 20.1;
constexpr double mergePartCycles = 13.7;
constexpr double passPartCycles = 17;

// Contractions and attention on warps.

/// Hopper reaches its full tensor rate only through wgmma.
constexpr double mmaSyncFlopsPerCycle = 1830;
constexpr double copyInstructions = 15.5;
constexpr double warpStartLatencies = 7.84;
constexpr double warpStepCycles = 47.9;
/// The steps' worth of time in which a block has no copies in flight.
constexpr double idleSteps = 0.683;
constexpr double warpScoreInstructions = 10.5;
constexpr double warpSoftmaxCycles = 613;

// The same on warpgroups.

constexpr double setupCycles = 1630;
constexpr double stepCycles = 77.9;
/// The latencies from the release of a stage until it is full again.
constexpr double stageLatencies = 3.92;
/// The factors on a kernel's time if a step is shallower than a line, and if it has few stages.
constexpr double fewStagesPenalty = 1.1;
constexpr double shallowPenalty = 1.05;
/// What is added to HBM's time where few multiprocessors ask, if none did.
constexpr double idlePenalty = 0.109;
/// The power limit slows a long kernel by a share, and by half of that at `throttleSeconds`. Small
/// tiles move more bytes for each flop, which adds to it.
constexpr double throttlePerByte = 7.9;
constexpr double throttle = 0.115;
constexpr double throttleSeconds = 1.9e-05;
constexpr double epilogueInstructionsPerSum = 2.74;
constexpr double epilogueInstructionsPerOp = 0.505;
constexpr double epilogueLatencies = 7.73;
constexpr double epilogueBytesPerCycle = 28.4;
/// The factor on the traffic of an epilogue's access that is contiguous along neither axis.
constexpr double scatterCost = 4.9;
constexpr double softmaxStepCycles = 424;
constexpr double exponentialsPerCycle = 13.9;
constexpr double scoreInstructions = 0.32;
/// On either path.
constexpr double scoreInstructionsPerOp = 2.91;

} // namespace weft::cuda
