// RUN: weft-opt %s --weft-cast-bf16 | FileCheck %s

!m = tensor<4x4xf32>

// CHECK-LABEL: @operands_round_once(%arg0: tensor<4x4xf32>) -> tensor<4x4xf32>
// CHECK-NEXT: %[[X:.*]] = arith.truncf %arg0
// CHECK-NEXT: %[[Y:.*]] = graph.matmul %[[X]], %[[X]] {{.*}} tensor<4x4xbf16> -> tensor<4x4xf32>
// CHECK-NEXT: arith.addf %[[Y]], %arg0
func.func @operands_round_once(%x: !m) -> !m {
  %y = graph.matmul %x, %x contract [1] x [0] : !m, !m -> !m
  %0 = arith.addf %y, %x : !m
  return %0 : !m
}

// CHECK-LABEL: @highest_stays
// CHECK-NOT: bf16
func.func @highest_stays(%x: !m) -> !m {
  %0 = graph.matmul %x, %x contract [1] x [0] highest : !m, !m -> !m
  return %0 : !m
}

// Together the slices cover their source.
// CHECK-LABEL: @cast_rises_to_producer
// CHECK-NEXT: math.tanh
// CHECK-NEXT: arith.truncf {{.*}} to tensor<4x8xbf16>
// CHECK-NOT: arith.truncf
func.func @cast_rises_to_producer(%x: tensor<4x8xf32>) -> !m {
  %both = math.tanh %x : tensor<4x8xf32>
  %q = graph.slice %both from [0, 0] to [4, 4] step [1, 1] : tensor<4x8xf32> -> !m
  %k = graph.slice %both from [0, 4] to [4, 8] step [1, 1] : tensor<4x8xf32> -> !m
  %t = graph.transpose %k order [1, 0] : !m -> !m
  %0 = graph.matmul %q, %t contract [1] x [0] : !m, !m -> !m
  return %0 : !m
}

// CHECK-LABEL: @cast_rounds_few_elements
// CHECK-NEXT: arith.truncf %arg1 {{.*}}: tensor<4xf32>
// CHECK-NEXT: graph.transpose {{.*}} -> tensor<4x64xf32>
// CHECK-NEXT: graph.slice {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: graph.broadcast {{.*}} -> tensor<4x4xbf16>
func.func @cast_rounds_few_elements(%large: tensor<64x4xf32>, %row: tensor<4xf32>) -> !m {
  %t = graph.transpose %large order [1, 0] : tensor<64x4xf32> -> tensor<4x64xf32>
  %part = graph.slice %t from [0, 0] to [4, 4] step [1, 1] : tensor<4x64xf32> -> !m
  %rows = graph.broadcast %row dims [1] : tensor<4xf32> -> !m
  %0 = graph.matmul %part, %rows contract [1] x [0] : !m, !m -> !m
  return %0 : !m
}

// CHECK-LABEL: @returned_concat_stays
// CHECK-NEXT: %[[CACHE:.*]] = graph.concat {{.*}} -> tensor<4x4xf32>
// CHECK-NEXT: arith.truncf %[[CACHE]]
func.func @returned_concat_stays(%x: tensor<2x4xf32>) -> (!m, !m) {
  %cache = graph.concat %x, %x dim 0 : tensor<2x4xf32>, tensor<2x4xf32> -> !m
  %0 = graph.matmul %cache, %cache contract [1] x [0] : !m, !m -> !m
  return %0, %cache : !m, !m
}

// CHECK-LABEL: @widening_cancels
// CHECK-NEXT: %[[BOTH:.*]] = graph.concat %arg0, %arg0 {{.*}} -> tensor<4x4xbf16>
// CHECK-NEXT: graph.matmul %[[BOTH]], %[[BOTH]]
func.func @widening_cancels(%x: tensor<2x4xbf16>) -> !m {
  %wide = arith.extf %x : tensor<2x4xbf16> to tensor<2x4xf32>
  %both = graph.concat %wide, %wide dim 0 : tensor<2x4xf32>, tensor<2x4xf32> -> !m
  %0 = graph.matmul %both, %both contract [1] x [0] : !m, !m -> !m
  return %0 : !m
}

// CHECK-LABEL: @constants_round_and_stay_finite
// CHECK-NEXT: %[[TABLE:.*]] = arith.constant {{.*}} : tensor<3xf32>
// CHECK-NEXT: arith.constant dense<[1.000000e+00, -3.389530e+38, 0xFF80]> : tensor<3xbf16>
// CHECK-NEXT: arith.constant dense<2.000000e+00> : tensor<3xbf16>
// CHECK-NEXT: graph.matmul
// CHECK-NEXT: graph.gather %[[TABLE]]
func.func @constants_round_and_stay_finite(%i: tensor<i32>) -> (tensor<f32>, tensor<1xf32>) {
  %table = arith.constant dense<[1.001, -3.4e38, 0xFF800000]> : tensor<3xf32>
  %twos = arith.constant dense<2.0> : tensor<3xf32>
  %0 = graph.matmul %table, %twos contract [0] x [0] : tensor<3xf32>, tensor<3xf32> -> tensor<f32>
  %1 = graph.gather %table[%i] dims [0] window [1] : tensor<3xf32>, tensor<i32> -> tensor<1xf32>
  return %0, %1 : tensor<f32>, tensor<1xf32>
}

// Inputs and huge constants may lie beyond bf16's range. So may what is computed from them,
// unless a bounded function comes between.
// CHECK-LABEL: @huge_values_saturate
// CHECK: arith.truncf %arg0 {graph.saturate}
// CHECK: %[[MASK:.*]] = arith.mulf
// CHECK-NEXT: arith.truncf %[[MASK]] {graph.saturate}
// CHECK: %[[BOUNDED:.*]] = math.tanh
// CHECK-NEXT: arith.truncf %[[BOUNDED]] :
// CHECK: %[[SHIFTED:.*]] = arith.addf
// CHECK-NEXT: arith.truncf %[[SHIFTED]] {graph.saturate}
func.func @huge_values_saturate(%x: !m, %flags: tensor<4x4xi1>) -> (!m, !m) {
  %lowest = arith.constant dense<-3.40282347e38> : !m
  %ones = arith.uitofp %flags : tensor<4x4xi1> to !m
  %mask = arith.mulf %ones, %lowest : !m
  %sums = graph.matmul %x, %mask contract [1] x [0] : !m, !m -> !m
  %bounded = math.tanh %x : !m
  %shifted = arith.addf %sums, %bounded : !m
  %0 = graph.matmul %shifted, %bounded contract [1] x [0] : !m, !m -> !m
  return %0, %ones : !m, !m
}

// CHECK-LABEL: @outer_product_stays
// CHECK-NOT: bf16
func.func @outer_product_stays(%x: tensor<4x1xf32>) -> !m {
  %0 = graph.matmul %x, %x contract [1] x [1] : tensor<4x1xf32>, tensor<4x1xf32> -> !m
  return %0 : !m
}

// CHECK-LABEL: @f16_is_not_rounded_again
// CHECK-DAG: %[[TURNED:.*]] = graph.transpose %arg0 {{.*}} -> tensor<4x4xf16>
// CHECK-DAG: %[[HALVES:.*]] = arith.constant dense<5.000000e-01> : tensor<4x4xf16>
// CHECK: graph.matmul %[[TURNED]], %[[HALVES]]
// CHECK-NEXT: graph.matmul %{{.*}}, %arg1 {{.*}} : tensor<4x4xf32>, tensor<4x4xf32>
func.func @f16_is_not_rounded_again(%x: tensor<4x4xf16>, %y: !m) -> (!m, !m) {
  %halves = arith.constant dense<0.5> : !m
  %wide = arith.extf %x : tensor<4x4xf16> to !m
  %turned = graph.transpose %wide order [1, 0] : !m -> !m
  %0 = graph.matmul %turned, %halves contract [1] x [0] : !m, !m -> !m
  %1 = graph.matmul %wide, %y contract [1] x [0] : !m, !m -> !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: @stated_accuracy_stays
// CHECK-NOT: afn
func.func @stated_accuracy_stays(%x: !m) -> !m {
  %0 = math.exp %x {graph.accurate} : !m
  return %0 : !m
}

// CHECK-LABEL: @weights_round_outside_the_loop
// CHECK-NEXT: %[[W:.*]] = arith.truncf %arg1
// CHECK-NEXT: graph.loop
// CHECK: %[[H:.*]] = arith.truncf
// CHECK-NEXT: graph.matmul %[[H]], %[[W]]
func.func @weights_round_outside_the_loop(%x: !m, %w: !m) -> !m {
  %0 = graph.loop(%x) trips 3 : (!m) -> !m {
  ^bb0(%h: !m):
    %next = graph.matmul %h, %w contract [1] x [0] : !m, !m -> !m
    graph.yield %next : !m
  }
  return %0 : !m
}

// CHECK-LABEL: @convolution_pads_in_bf16
// CHECK-NEXT: arith.truncf %arg1
// CHECK-NEXT: arith.truncf %arg0
// CHECK: graph.insert {{.*}} -> tensor<9xbf16>
// CHECK-NEXT: graph.window {{.*}} -> tensor<2x3xbf16>
// CHECK-NEXT: graph.matmul
func.func @convolution_pads_in_bf16(%x: tensor<7xf32>, %w: tensor<3xf32>) -> tensor<2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<9xf32>
  %one = arith.constant dense<1> : tensor<i32>
  %padded = graph.insert %x into %zeros[%one] step [1] : tensor<7xf32>, tensor<9xf32>, tensor<i32> -> tensor<9xf32>
  %windows = graph.window %padded size [3] stride [4] dilation [1] : tensor<9xf32> -> tensor<2x3xf32>
  %0 = graph.matmul %windows, %w contract [1] x [0] : tensor<2x3xf32>, tensor<3xf32> -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// A mask that one trip makes reaches the matmul of the next.
// CHECK-LABEL: @huge_value_carried_by_a_loop
// CHECK: graph.loop
// CHECK: arith.truncf {{.*}} {graph.saturate}
// CHECK: graph.matmul
func.func @huge_value_carried_by_a_loop() -> (!m, !m) {
  %x = arith.constant dense<1.0> : !m
  %lowest = arith.constant dense<-3.4e38> : !m
  %end:2 = graph.loop(%x, %x) trips 2 : (!m, !m) -> (!m, !m) {
  ^bb0(%mask: !m, %unused: !m):
    %product = graph.matmul %mask, %x contract [1] x [0] : !m, !m -> !m
    %next = arith.addf %x, %lowest : !m
    graph.yield %next, %product : !m, !m
  }
  return %end#0, %end#1 : !m, !m
}

// CHECK-LABEL: @results_in_bf16_are_rounded_already
// CHECK-NEXT: math.tanh %arg0 fastmath<afn>
// CHECK-NEXT: math.erfc %arg0 fastmath<afn>
// CHECK-NOT: afn
func.func @results_in_bf16_are_rounded_already(%x: tensor<4xbf16>, %h: tensor<4xf16>, %f: !m)
    -> (tensor<4xbf16>, tensor<4xbf16>, tensor<4xf16>, !m) {
  %0 = math.tanh %x : tensor<4xbf16>
  %1 = math.erfc %x : tensor<4xbf16>
  %2 = math.tanh %h : tensor<4xf16>
  %3 = math.tanh %f : !m
  return %0, %1, %2, %3 : tensor<4xbf16>, tensor<4xbf16>, tensor<4xf16>, !m
}

// An erfc is approximate only if it is scaled and rounded, and a mean stays exact.
// CHECK-LABEL: @fast_approximations
// CHECK: math.exp %arg0 fastmath<afn>
// CHECK: %[[MIRRORED:.*]] = arith.negf %arg0
// CHECK-NEXT: math.erfc %[[MIRRORED]] fastmath<afn>
// CHECK-NOT: afn
func.func @fast_approximations(%x: !m) -> (!m, !m, tensor<4xf32>) {
  %one = arith.constant dense<1.0> : !m
  %exp = math.exp %x : !m
  %erf = math.erf %x : !m
  %gate = arith.addf %erf, %one : !m
  %gated = arith.mulf %gate, %exp : !m
  %tail = math.erfc %x : !m
  %cancelling = arith.subf %one, %tail : !m
  %product = graph.matmul %gated, %cancelling contract [1] x [0] : !m, !m -> !m
  %returned = math.erfc %exp : !m
  %count = arith.constant dense<41.0> : tensor<4xf32>
  %sum = graph.reduce addf %x dims [1] : !m -> tensor<4xf32>
  %mean = arith.divf %sum, %count : tensor<4xf32>
  return %product, %returned, %mean : !m, !m, tensor<4xf32>
}
