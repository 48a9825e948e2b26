// RUN: weft-opt %s --weft-cuda-lower-to-llvm | FileCheck %s

// CHECK-LABEL: llvm.func @special_functions
llvm.func @special_functions(%x: f32) -> f32 {
  // CHECK: llvm.call_intrinsic "llvm.nvvm.ex2.approx"
  %a = math.exp2 %x : f32
  // CHECK: llvm.call_intrinsic "llvm.nvvm.lg2.approx.f"
  %b = math.log2 %a : f32
  // CHECK: llvm.call_intrinsic "llvm.nvvm.rsqrt.approx.f"
  %c = math.rsqrt %b : f32
  // CHECK: llvm.intr.floor
  %d = math.floor %c : f32
  llvm.return %d : f32
}

// CHECK-LABEL: llvm.func @approximations
llvm.func @approximations(%x: f32) -> f32 {
  // CHECK: nvvm.rcp.approx.ftz.f
  // CHECK-NEXT: llvm.fmul
  %a = arith.divf %x, %x fastmath<afn> : f32
  // CHECK: llvm.call_intrinsic "llvm.nvvm.div.full"
  %b = arith.divf %x, %a fastmath<arcp> : f32
  // CHECK: llvm.fdiv
  %c = arith.divf %x, %b : f32
  // CHECK: llvm.intr.tanh{{.*}}afn
  %d = math.tanh %c fastmath<afn> : f32
  llvm.return %d : f32
}

// CHECK-LABEL: llvm.func @branch
llvm.func @branch(%x: f32, %valid: i1, %to: !llvm.ptr<1>) {
  // CHECK: llvm.cond_br
  scf.if %valid {
    // CHECK: llvm.fptrunc %arg0 : f32 to bf16
    %y = arith.truncf %x : f32 to bf16
    llvm.store %y, %to : bf16, !llvm.ptr<1>
  }
  llvm.return
}

// CHECK-LABEL: func.func @host_code_stays
func.func @host_code_stays(%x: f32) -> f32 {
  // CHECK: arith.negf
  %y = arith.negf %x : f32
  return %y : f32
}
