// The second matmul takes a small difference of large numbers, which bf16 cannot hold.
func.func @main(%x: tensor<8x16xf32>, %w: tensor<16x16xf32>, %v: tensor<16x16xf32>) -> tensor<8x16xf32> {
  %big = arith.constant dense<100.0> : tensor<8x16xf32>
  %h = graph.matmul %x, %w contract [1] x [0] : tensor<8x16xf32>, tensor<16x16xf32> -> tensor<8x16xf32> loc("model/first/dot"("cancel.mlir":4:8))
  %shifted = arith.addf %h, %big : tensor<8x16xf32>
  %both = graph.concat %shifted, %big dim 1 : tensor<8x16xf32>, tensor<8x16xf32> -> tensor<8x32xf32>
  %minus = arith.negf %v : tensor<16x16xf32>
  %signed = graph.concat %v, %minus dim 0 : tensor<16x16xf32>, tensor<16x16xf32> -> tensor<32x16xf32>
  %y = graph.matmul %both, %signed contract [1] x [0] : tensor<8x32xf32>, tensor<32x16xf32> -> tensor<8x16xf32> loc("model/second/dot"("cancel.mlir":9:8))
  return %y : tensor<8x16xf32>
}
