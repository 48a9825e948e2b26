// Builds the code of one GPU thread. Every choice of an instruction that all GPUs have is made
// here.
#pragma once

#include "ir/tile/Tile.h"
#include "target/Executable.h"

namespace weft::cuda {

/// The scalars that one thread holds.
using Slots = SmallVector<Value>;

/// An i32 value, or a number.
using Int = std::variant<Value, int64_t>;

/// Booleans take a byte in memory.
inline int64_t bytesOf(Type element) { return ceilDiv(element.getIntOrFloatBitWidth(), 8); }

class ThreadBuilder : public ImplicitLocOpBuilder {
public:
  /// Starts a module for the functions, at the end of `host`.
  static ModuleOp createDeviceModule(ModuleOp host);

  /// Starts the kernel's function in `device`.
  ThreadBuilder(ModuleOp device, tile::KernelOp kernel);
  void finish(int64_t threads);
  /// Launches so many blocks, and not one for each tile.
  void setGrid(int64_t blocks);
  /// Adds a parameter for `map`, whose offset counts from the start of `buffer`.
  Value addTensorMap(Value buffer, const TensorMap &map);
  ValueRange tensorMaps() const { return entry->getArguments().drop_front(bufferCount); }

  Value threadId() const { return thread; }
  Value blockId();
  Value pointerTo(Value buffer) const;
  /// A pointer into shared memory, of which the launch will provide at least `reserveShared`.
  Value sharedMemory() const { return shared; }
  /// The same as an i32, so many bytes further on.
  Value sharedAddress(Int offset) { return add(sharedStart, offset); }
  Value addressOf(Value sharedPointer);
  void reserveShared(int64_t bytes) { sharedBytes = std::max(sharedBytes, bytes); }

  Value value(Int number);
  Value constant(TypedAttr attribute);
  template <typename Op>
  Value apply(Int lhs, Int rhs) {
    Value left = value(lhs), right = value(rhs);
    return createOrFold<Op>(left, right);
  }
  Value add(Int lhs, Int rhs) { return apply<arith::AddIOp>(lhs, rhs); }
  Value mul(Int lhs, Int rhs) { return apply<arith::MulIOp>(lhs, rhs); }
  /// `number / stride % count`, of a number that is not negative.
  Value digit(Value number, int64_t stride, int64_t count);
  Value less(Int lhs, Int rhs);
  Value always() { return constant(getBoolAttr(true)); }
  Value both(Value lhs, Value rhs) { return createOrFold<arith::AndIOp>(lhs, rhs); }
  Value select(Value condition, Int chosen, Int otherwise);

  void when(Value condition, function_ref<void()> body);
  /// Returns what the branch that is taken returns.
  Slots either(Value condition, function_ref<Slots()> then, function_ref<Slots()> otherwise);
  /// A loop from 0 whose body returns what it carries. A single trip needs no loop.
  Slots repeat(Int trips, const Slots &initial, function_ref<Slots(Value, Slots)> body);
  void repeat(int64_t trips, function_ref<void(Value)> body);

  /// `pointer` moved by `count` elements of `bytes` each.
  Value advance(Value pointer, Int count, int64_t bytes = 1);
  /// One access of `count` elements, aligned to their total size.
  Slots load(Value pointer, Type element, int64_t count);
  void store(Value pointer, ArrayRef<Value> elements);
  void prefetch(Value pointer) { assemble("prefetch.global.L2 [$0];", pointer); }
  /// Forgoes the non-coherent cache, so that ptxas moves no load across a fence.
  void keepLoadsInPlace();

  /// PTX that LLVM keeps in order with all accesses. It numbers the results first, and then the
  /// inputs. The results start as `updated`, if that is given.
  Slots assemble(StringRef text, ValueRange inputs = {}, TypeRange results = {},
                 ValueRange updated = {});

  /// Does what the kernel's marks for dependent launch ask. Comes before any access to global
  /// memory.
  void awaitEarlierKernels();
  void barrier();
  /// What the lane whose number differs by `laneMask` holds in `element`.
  Value exchange(Value element, int64_t laneMask);

  /// Starts to copy `bytes` to shared memory. Only the first `validBytes` are read; zeros follow.
  void copyAsync(Value to, Value from, int64_t bytes, Value validBytes);
  void commitCopies();
  /// Waits for this thread's groups of copies, except the latest `pending`.
  void awaitCopies(int64_t pending);
  /// Reads four 8x8 matrices of bf16, for each of which eight lanes point to a line.
  Slots loadMatrices(Value line, bool transposed);
  /// Two bf16 in one register.
  Value pair(Value low, Value high);
  /// Two f32, rounded to bf16 by one instruction.
  Slots roundPair(Value low, Value high);
  /// The same, but as `graph.saturate` asks.
  Slots saturatePair(Value low, Value high);
  /// A 16-bit float as f32.
  Value widen(Value element);
  /// What the arithmetic of `op` gives in bf16, for the slots `first` and the next at once.
  Slots applyToPair(Operation *op, ArrayRef<Slots> operands, int64_t first);
  /// A warp's 16x16 by 16x8 product of pairs of `factorType`, added to four f32 accumulators.
  Slots multiplyAdd(ArrayRef<Value> lhs, ArrayRef<Value> rhs, ArrayRef<Value> accumulators);

  /// What the kernel's contractions multiply: bf16 or f16.
  Type factorType;

private:
  Value convertPair(StringRef rounding, Value low, Value high);
  Value pack(ArrayRef<Value> elements);
  Slots elementsOf(Value vector);
  Slots unpack(Value structure, int64_t fields);

  Block *entry;
  DenseMap<Attribute, Value> constants;
  Value thread, shared, sharedStart;
  int64_t bufferCount, sharedBytes = 0;
  bool startsEarly, letsNextStart;
};

} // namespace weft::cuda
