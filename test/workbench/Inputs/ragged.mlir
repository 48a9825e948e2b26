func.func @main(%x: tensor<16x128xf32>, %y: tensor<5x77xf32>, %w: tensor<77x9xf32>) -> (tensor<16x128xf32>, tensor<5xf32>) {
  %whole = math.exp %x : tensor<16x128xf32>
  %product = graph.matmul %y, %w contract [1] x [0] : tensor<5x77xf32>, tensor<77x9xf32> -> tensor<5x9xf32>
  %sum = graph.reduce addf %product dims [1] : tensor<5x9xf32> -> tensor<5xf32>
  return %whole, %sum : tensor<16x128xf32>, tensor<5xf32>
}
