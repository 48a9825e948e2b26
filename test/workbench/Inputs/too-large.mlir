func.func @main(%x: tensor<65536xf32>) -> tensor<65536x65536xf32> {
  %sine = math.sin %x : tensor<65536xf32>
  %wide = graph.broadcast %sine dims [1] : tensor<65536xf32> -> tensor<65536x65536xf32>
  return %wide : tensor<65536x65536xf32>
}
