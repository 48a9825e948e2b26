// A layer with a low-rank update, written as the formula reads: x @ w + x @ (a @ b).
func.func @main(%x: tensor<64x1024xf32>, %w: tensor<1024x1024xf32>,
                %a: tensor<1024x16xf32>, %b: tensor<16x1024xf32>) -> tensor<64x1024xf32> {
  %base = graph.matmul %x, %w contract [1] x [0] : tensor<64x1024xf32>, tensor<1024x1024xf32> -> tensor<64x1024xf32>
  %update = graph.matmul %a, %b contract [1] x [0] : tensor<1024x16xf32>, tensor<16x1024xf32> -> tensor<1024x1024xf32>
  %extra = graph.matmul %x, %update contract [1] x [0] : tensor<64x1024xf32>, tensor<1024x1024xf32> -> tensor<64x1024xf32>
  %y = arith.addf %base, %extra : tensor<64x1024xf32>
  return %y : tensor<64x1024xf32>
}
