// RUN: weft-opt %s --split-input-file --weft-mask-padding --cse --verify-diagnostics | FileCheck %s

// The sum is masked, and the divisor comes from a table.
// CHECK-LABEL: @mean
// CHECK-SAME: (%[[X:.*]]: tensor<4xf32>, %[[N:.*]]: tensor<i32> {graph.name = "n.size"}) -> tensor<f32>
// CHECK: %[[TABLE:.*]] = arith.constant dense<[3.000000e+00, 4.000000e+00]>
// CHECK: %[[ROW:.*]] = graph.gather %[[TABLE]]
// CHECK: %[[COUNT:.*]] = graph.reshape %[[ROW]]
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<4xf32>
// CHECK: %[[END:.*]] = graph.broadcast %[[N]]
// CHECK: %[[REAL:.*]] = arith.cmpi slt, %{{.*}}, %[[END]]
// CHECK: %[[MASKED:.*]] = arith.select %[[REAL]], %[[X]], %[[ZERO]]
// CHECK: %[[SUM:.*]] = graph.reduce addf %[[MASKED]]
// CHECK: arith.divf %[[SUM]], %[[COUNT]]
// CHECK-NOT: func.func @mean4
func.func @mean(%x: tensor<3xf32>) -> tensor<f32> attributes {graph.bound_dims = {n = 3}} {
  %sum = graph.reduce addf %x dims [0] : tensor<3xf32> -> tensor<f32>
  %count = arith.constant dense<3.0> : tensor<f32>
  %mean = arith.divf %sum, %count : tensor<f32>
  return %mean : tensor<f32>
}
func.func @mean4(%x: tensor<4xf32>) -> tensor<f32> attributes {graph.bound_dims = {n = 4}} {
  %sum = graph.reduce addf %x dims [0] : tensor<4xf32> -> tensor<f32>
  %count = arith.constant dense<4.0> : tensor<f32>
  %mean = arith.divf %sum, %count : tensor<f32>
  return %mean : tensor<f32>
}

// -----

// Padding that only reaches padding is left alone.
// CHECK-LABEL: @rows
// CHECK-NEXT: graph.matmul %arg0, %arg1 {{.*}} -> tensor<4x8xf32>
// CHECK-NEXT: graph.reshape {{.*}} -> tensor<32xf32>
// CHECK-NEXT: return
func.func @rows(%x: tensor<3x8xf32>, %w: tensor<8x8xf32>) -> tensor<24xf32> attributes {graph.bound_dims = {n = 3}} {
  %y = graph.matmul %x, %w contract [1] x [0] : tensor<3x8xf32>, tensor<8x8xf32> -> tensor<3x8xf32>
  %flat = graph.reshape %y : tensor<3x8xf32> -> tensor<24xf32>
  return %flat : tensor<24xf32>
}
func.func @rows4(%x: tensor<4x8xf32>, %w: tensor<8x8xf32>) -> tensor<32xf32> attributes {graph.bound_dims = {n = 4}} {
  %y = graph.matmul %x, %w contract [1] x [0] : tensor<4x8xf32>, tensor<8x8xf32> -> tensor<4x8xf32>
  %flat = graph.reshape %y : tensor<4x8xf32> -> tensor<32xf32>
  return %flat : tensor<32xf32>
}

// -----

// The last element is read at a run-time position, and merging skips the padding between rows.
// CHECK-LABEL: @moves
// CHECK-SAME: (%[[X:.*]]: tensor<2x4xf32>, %[[N:.*]]: tensor<i32>
// CHECK: %[[BACK:.*]] = arith.constant dense<-1>
// CHECK: %[[LAST:.*]] = arith.addi %[[N]], %[[BACK]]
// CHECK: graph.gather %[[X]][%[[LAST]]] dims [1] window [2, 1]
// CHECK: arith.divui
// CHECK: graph.gather {{.*}} : tensor<8xf32>, tensor<8xi32>
func.func @moves(%x: tensor<2x3xf32>) -> (tensor<2x1xf32>, tensor<6xf32>) attributes {graph.bound_dims = {n = 3}} {
  %last = graph.slice %x from [0, 2] to [2, 3] step [1, 1] : tensor<2x3xf32> -> tensor<2x1xf32>
  %flat = graph.reshape %x : tensor<2x3xf32> -> tensor<6xf32>
  return %last, %flat : tensor<2x1xf32>, tensor<6xf32>
}
func.func @moves4(%x: tensor<2x4xf32>) -> (tensor<2x1xf32>, tensor<8xf32>) attributes {graph.bound_dims = {n = 4}} {
  %last = graph.slice %x from [0, 3] to [2, 4] step [1, 1] : tensor<2x4xf32> -> tensor<2x1xf32>
  %flat = graph.reshape %x : tensor<2x4xf32> -> tensor<8xf32>
  return %last, %flat : tensor<2x1xf32>, tensor<8xf32>
}

// -----

// CHECK-LABEL: @trips
// CHECK-SAME: %[[N:[a-z0-9]*]]: tensor<i32>
// CHECK: graph.loop{{ ?}}({{.*}}) : (tensor<i1>, tensor<i32>, tensor<f32>)
// CHECK: %[[MORE:.*]] = arith.cmpi slt, %{{.*}}, %[[N]]
// CHECK: graph.yield %[[MORE]],
func.func @trips(%x: tensor<f32>) -> tensor<f32> attributes {graph.bound_dims = {n = 3}} {
  %y = graph.loop (%x) trips 3 : (tensor<f32>) -> tensor<f32> {
  ^bb0(%a: tensor<f32>):
    %b = math.exp %a : tensor<f32>
    graph.yield %b : tensor<f32>
  }
  return %y : tensor<f32>
}
func.func @trips4(%x: tensor<f32>) -> tensor<f32> attributes {graph.bound_dims = {n = 4}} {
  %y = graph.loop (%x) trips 4 : (tensor<f32>) -> tensor<f32> {
  ^bb0(%a: tensor<f32>):
    %b = math.exp %a : tensor<f32>
    graph.yield %b : tensor<f32>
  }
  return %y : tensor<f32>
}

// -----

func.func @one(%x: tensor<3xf32>) -> tensor<3xf32> attributes {graph.bound_dims = {n = 3}} {
  %y = math.exp %x : tensor<3xf32>
  return %y : tensor<3xf32>
}
func.func @another(%x: tensor<4xf32>) -> tensor<4xf32> attributes {graph.bound_dims = {n = 4}} {
  // expected-error @+1 {{this op differs from the first version's in more than its sizes}}
  %y = math.log %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// expected-error @+1 {{this version does not say which sizes it is for}}
func.func @unsized(%x: tensor<3xf32>) -> tensor<3xf32> {
  return %x : tensor<3xf32>
}

// -----

func.func @one(%x: tensor<3xf32>) -> tensor<3xf32> attributes {graph.bound_dims = {n = 3}} {
  return %x : tensor<3xf32>
}
// expected-error @+1 {{an earlier version has the same sizes}}
func.func @again(%x: tensor<3xf32>) -> tensor<3xf32> attributes {graph.bound_dims = {n = 3}} {
  return %x : tensor<3xf32>
}

// -----

func.func private @elsewhere(tensor<3xf32>) -> tensor<3xf32>
func.func @calls(%x: tensor<3xf32>) -> tensor<3xf32> attributes {graph.bound_dims = {n = 3}} {
  // expected-error @+1 {{cannot mask the padding of func.call}}
  %y = call @elsewhere(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

func.func @short() -> tensor<100xf32> attributes {graph.bound_dims = {n = 1}} {
  %x = arith.constant dense<1.0> : tensor<100xf32>
  return %x : tensor<100xf32>
}
// A splat needs only a table of scalars.
// CHECK-LABEL: @short
// CHECK: arith.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK: graph.broadcast {{.*}} -> tensor<200xf32>
func.func @long() -> tensor<200xf32> attributes {graph.bound_dims = {n = 2}} {
  %x = arith.constant dense<2.0> : tensor<200xf32>
  return %x : tensor<200xf32>
}

// -----

func.func @short() -> tensor<2xi32> attributes {graph.bound_dims = {n = 1}} {
  // expected-error @+1 {{has other values at each size, and a table of them is too large}}
  %x = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %x : tensor<2xi32>
}
func.func @long() -> tensor<999xi32> attributes {graph.bound_dims = {n = 100000}} {
  %x = arith.constant dense<2> : tensor<999xi32>
  return %x : tensor<999xi32>
}

// -----

// expected-error @+1 {{one program would span more than 16777216 combinations of sizes}}
func.func @least() attributes {graph.bound_dims = {n = 1}} { return }
func.func @most() attributes {graph.bound_dims = {n = 99000000}} { return }
