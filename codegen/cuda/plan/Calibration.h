// The cost model's constants. They are fitted together to kernels that were timed on an H100 and an
// H200, and assumed for other chips. Each stands for a cause, but also absorbs those that the model
// leaves out, so it may differ from a microbenchmark's figure. Rates are one multiprocessor's.
#pragma once

namespace weft::cuda {

// Memory.

/// The share of its bandwidth that HBM delivers.
constexpr double hbmEfficiency = 0.907;
constexpr double hbmLatencyCycles = 382;
constexpr double l2LatencyCycles = 251;
/// From the L2 cache: while every multiprocessor asks, to a lone one, and through TMA.
constexpr double l2BytesPerCycle = 42.4;
constexpr double portBytesPerCycle = 79.5;
constexpr double tmaBytesPerCycle = 77;
/// The bytes past a tensor's edge that TMA fills in.
constexpr double tmaZerosPerCycle = 33.1;
/// The time lost, in bytes, wherever a tile's lines end before the tensor's.
constexpr double operandBreakBytes = 0.752;
constexpr double breakBytes = 13.9;
/// As multiples of the L2 cache's size, the bytes up to which all hit and from which all miss: of a
/// whole model from run to run, of one kernel's tensors, and of what a later pass reads again.
constexpr double modelFitsL2 = 0.0403;
constexpr double modelMissesL2 = 0.851;
constexpr double kernelFitsL2 = 0.0966;
constexpr double kernelMissesL2 = 0.153;
constexpr double rereadFitsL2 = 0.399;
constexpr double rereadMissesL2 = 0.954;

// Elementwise code and reductions.

constexpr double blockStartCycles = 129;
/// To fetch an instruction for the first time.
constexpr double fetchCycles = 7.52;
constexpr double warpsToSaturate = 1.08;
/// The share of its estimated registers that a thread really has.
constexpr double registerShare = 0.763;
constexpr double instructionsPerThread = 4.33;
constexpr double instructionsPerOp = 0.4;
constexpr double instructionsPerAccess = 1.9;
/// For each element that a reduction takes in, and for each exchange between threads.
constexpr double combineInstructions = 0.14;
constexpr double exchangeInstructions = 7.82;
constexpr double shuffleCycles = 13.1;
constexpr double barrierCycles = 84.5;
/// The latencies that a loop's step waits, for each element of a thread. ptxas unrolls short steps.
constexpr double stallLatenciesPerSlot = 0.0433;
/// The traffic that each further instruction adds, if a thread's run is stored in pieces.
constexpr double narrowStoreCost = 2.02;

// Merging the parts of split-K, in a kernel of its own or in the next pass.

constexpr double mergeLatencies = 4.51;
constexpr double mergeBytesPerCycle = 19.4;
constexpr double mergePartCycles = 3.84;
constexpr double passPartCycles = 13.2;

// Contractions and attention on warps.

/// Hopper reaches its full tensor rate only through wgmma.
constexpr double mmaSyncFlopsPerCycle = 2080;
constexpr double copyInstructions = 20;
constexpr double warpStartLatencies = 9.06;
constexpr double warpStepCycles = 56.3;
/// The steps' worth of time in which a block has no copies in flight.
constexpr double idleSteps = 0.215;
constexpr double warpScoreInstructions = 15.5;
constexpr double warpSoftmaxCycles = 480;

// The same on warpgroups.

constexpr double setupCycles = 1610;
constexpr double stepCycles = 64.7;
/// The latencies from the release of a stage until it is full again.
constexpr double stageLatencies = 4.82;
/// The factors on a kernel's time if a step is shallower than a line, and if it has few stages.
constexpr double fewStagesPenalty = 1.08;
constexpr double shallowPenalty = 1.03;
/// What is added to HBM's time where few multiprocessors ask, if none did.
constexpr double idlePenalty = 0.031;
/// The power limit slows a long kernel by a share, and by half of that at `throttleSeconds`. Small
/// tiles move more bytes for each flop, which adds to it.
constexpr double throttlePerByte = 7.77;
constexpr double throttle = 0.0908;
constexpr double throttleSeconds = 9.08e-06;
constexpr double epilogueInstructionsPerSum = 2.89;
constexpr double epilogueInstructionsPerOp = 1.08;
constexpr double epilogueLatencies = 3.45;
constexpr double epilogueBytesPerCycle = 25.5;
/// The factor on the traffic of an epilogue's access that is contiguous along neither axis.
constexpr double scatterCost = 4.21;
constexpr double softmaxStepCycles = 457;
constexpr double exponentialsPerCycle = 13.9;
constexpr double scoreInstructions = 0.239;
/// On either path.
constexpr double scoreInstructionsPerOp = 2.78;

} // namespace weft::cuda
