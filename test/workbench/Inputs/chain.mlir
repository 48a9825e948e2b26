// invalid-reduce needs both ends of this chain, and nothing between them.
func.func @main(%x: tensor<5x77xf32>, %w: tensor<77x9xf32>, %b: tensor<5x9xf32>) -> tensor<5xf32> {
  %product = graph.matmul %x, %w contract [1] x [0] : tensor<5x77xf32>, tensor<77x9xf32> -> tensor<5x9xf32>
  %shifted = arith.addf %product, %b : tensor<5x9xf32>
  %sine = math.sin %shifted : tensor<5x9xf32>
  %sum = graph.reduce addf %sine dims [1] : tensor<5x9xf32> -> tensor<5xf32>
  return %sum : tensor<5xf32>
}
