// Long sums with few results: a ragged matmul with an epilogue, and two reductions.
func.func @main(
    %x: tensor<37x16380xbf16>,
    %w: tensor<16380x70xbf16>,
    %residual: tensor<37x70xf32>,
    %tall: tensor<32768x24xf32>)
    -> (tensor<37x70xf32>, tensor<24xf32>, tensor<37xf32>) {
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<37x16380xbf16>, tensor<16380x70xbf16>) -> tensor<37x70xf32>
  %row = stablehlo.iota dim = 0 : tensor<37x70xf32>
  %scaled = stablehlo.multiply %product, %row : tensor<37x70xf32>
  %sum = stablehlo.add %scaled, %residual : tensor<37x70xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %columns = stablehlo.reduce(%tall init: %lowest) applies stablehlo.maximum across dimensions = [0]
      : (tensor<32768x24xf32>, tensor<f32>) -> tensor<24xf32>
  %wide = stablehlo.convert %x : (tensor<37x16380xbf16>) -> tensor<37x16380xf32>
  %rows = stablehlo.reduce(%wide init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<37x16380xf32>, tensor<f32>) -> tensor<37xf32>
  return %sum, %columns, %rows : tensor<37x70xf32>, tensor<24xf32>, tensor<37xf32>
}
