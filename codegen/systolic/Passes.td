include "mlir/Pass/PassBase.td"

def JamBlocks : Pass<"systolic-jam-blocks", "::mlir::ModuleOp"> {
  let summary = "Run several small blocks of a contraction as one";
  let description = [{
    Needs kernels. A small block spends most of its time waiting for the MXUs and XLUs, so this
    repeats each op for two or four neighbouring blocks, whose waits then overlap. It leaves a kernel
    alone that has no contraction, a loop of several steps, an irregular access, or a grid that
    would no longer divide among the cores.
    Example: test/codegen/systolic/jam-blocks.mlir
  }];
}

def LowerTiles : Pass<"systolic-lower-tiles", "::mlir::ModuleOp"> {
  let summary = "Lower kernels and launches to instructions on virtual registers";
  let description = [{
    Follows `plan-memory` and `legalize-types`. Each kernel becomes a routine that walks one core's
    share of the grid with double-buffered DMA, and the model becomes a routine that calls them.
    Blocks that do not fit in VMEM are an error.
    Example: test/codegen/systolic/lower-tiles.mlir
  }];
  let dependentDialects = ["SystolicDialect"];
  let options = [Option<"operandsInVmem", "operands-in-vmem", "bool", "false",
                        "The model is one block of one kernel, whose tensors lie in VMEM">];
}

def Interleave : Pass<"systolic-interleave", "::mlir::ModuleOp"> {
  let summary = "Overlap the phases of straight code";
  let description = [{
    Reorders the straight code of each virtual routine that is marked `systolic.interleave`. It cuts
    the code into strands, between which values pass only through memory and the units' queues, and
    starts each as soon as its inputs are there and it has registers. So a softmax runs beside the
    multiplies that feed it. Other routines stay as they are.
    Example: test/codegen/systolic/interleave.mlir
  }];
}

def AllocateRegisters : Pass<"systolic-allocate-registers", "::mlir::ModuleOp"> {
  let summary = "Map virtual registers to the chip's";
  let description = [{
    A linear scan over each virtual routine. It reuses the register that has been free longest,
    which leaves the scheduler room. When none is free, the value that lives longest moves to VMEM
    or SMEM. Instructions whose results are never read are dropped.
    Example: test/codegen/systolic/allocate-registers.mlir
  }];
}

def Schedule : Pass<"systolic-schedule", "::mlir::ModuleOp"> {
  let summary = "Pack instructions into bundles";
  let description = [{
    Needs physical registers. List-schedules each straight run of instructions by the chip's
    latencies, slots and ports, longest path first. Existing bundles stay as they are.
    Example: test/codegen/systolic/schedule.mlir
  }];
}
