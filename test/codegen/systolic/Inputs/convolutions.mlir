// A residual block on small, odd images. Its rows run over nested loops, its pads join their
// producers, and its sums replace what they add to.
func.func @main(%x: tensor<5x13x11x64xf32>, %a: tensor<1x1x64x64xf32>, %b: tensor<3x3x64x64xf32>,
                %c: tensor<3x3x64x72xf32>) -> (tensor<5x7x6x72xf32>, tensor<5x72x7x6xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<5x13x11x64xf32>
  %0 = stablehlo.convolution(%x, %a) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<5x13x11x64xf32>, tensor<1x1x64x64xf32>) -> tensor<5x13x11x64xf32>
  %1 = stablehlo.maximum %0, %zero : tensor<5x13x11x64xf32>
  %2 = stablehlo.convolution(%1, %b) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<5x13x11x64xf32>, tensor<3x3x64x64xf32>) -> tensor<5x13x11x64xf32>
  %3 = stablehlo.add %2, %0 : tensor<5x13x11x64xf32>
  %4 = stablehlo.convolution(%3, %c) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {stride = [2, 2], pad = [[1, 1], [0, 2]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<5x13x11x64xf32>, tensor<3x3x64x72xf32>) -> tensor<5x7x6x72xf32>
  %5 = stablehlo.transpose %4, dims = [0, 3, 1, 2] : (tensor<5x7x6x72xf32>) -> tensor<5x72x7x6xf32>
  return %4, %5 : tensor<5x7x6x72xf32>, tensor<5x72x7x6xf32>
}
