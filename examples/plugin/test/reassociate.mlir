// RUN: weft-opt %s %load --reassociate | FileCheck %s

// CHECK-LABEL: @low_rank
// CHECK-SAME: (%[[X:.*]]: tensor<8x64xf32>, %[[A:.*]]: tensor<64x2xf32>, %[[B:.*]]: tensor<2x64xf32>)
func.func @low_rank(%x: tensor<8x64xf32>, %a: tensor<64x2xf32>, %b: tensor<2x64xf32>) -> tensor<8x64xf32> {
  // CHECK-NEXT: %[[XA:.*]] = graph.matmul %[[X]], %[[A]] {{.*}} -> tensor<8x2xf32>
  // CHECK-NEXT: graph.matmul %[[XA]], %[[B]]
  %ab = graph.matmul %a, %b contract [1] x [0] : tensor<64x2xf32>, tensor<2x64xf32> -> tensor<64x64xf32>
  %y = graph.matmul %x, %ab contract [1] x [0] : tensor<8x64xf32>, tensor<64x64xf32> -> tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}

// CHECK-LABEL: @already_cheaper
func.func @already_cheaper(%x: tensor<64x2xf32>, %a: tensor<2x64xf32>, %b: tensor<64x2xf32>) -> tensor<64x2xf32> {
  // CHECK-NEXT: graph.matmul {{.*}} -> tensor<2x2xf32>
  %ab = graph.matmul %a, %b contract [1] x [0] : tensor<2x64xf32>, tensor<64x2xf32> -> tensor<2x2xf32>
  %y = graph.matmul %x, %ab contract [1] x [0] : tensor<64x2xf32>, tensor<2x2xf32> -> tensor<64x2xf32>
  return %y : tensor<64x2xf32>
}

// CHECK-LABEL: @transposed
func.func @transposed(%x: tensor<8x64xf32>, %a: tensor<64x2xf32>, %b: tensor<2x64xf32>) -> tensor<8x64xf32> {
  // CHECK-NEXT: graph.matmul {{.*}} -> tensor<64x64xf32>
  %ab = graph.matmul %a, %b contract [1] x [0] : tensor<64x2xf32>, tensor<2x64xf32> -> tensor<64x64xf32>
  %y = graph.matmul %x, %ab contract [1] x [1] : tensor<8x64xf32>, tensor<64x64xf32> -> tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}
