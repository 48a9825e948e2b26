// Windows that overlap, that stride over a batch of 8 or of 3, and that run backwards.
func.func @main(%x: tensor<8x17x17x64xbf16>, %few: tensor<3x17x17x64xbf16>, %w: tensor<3x3x64x72xbf16>)
    -> (tensor<8x17x17x72xf32>, tensor<8x9x9x72xf32>, tensor<3x9x9x72xf32>) {
  %same = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {pad = [[1, 1], [1, 1]], reverse = [true, true]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<8x17x17x64xbf16>, tensor<3x3x64x72xbf16>) -> tensor<8x17x17x72xf32>
  %strided = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {stride = [2, 2], pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<8x17x17x64xbf16>, tensor<3x3x64x72xbf16>) -> tensor<8x9x9x72xf32>
  %odd = stablehlo.convolution(%few, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {stride = [2, 2], pad = [[1, 1], [1, 1]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<3x17x17x64xbf16>, tensor<3x3x64x72xbf16>) -> tensor<3x9x9x72xf32>
  return %same, %strided, %odd : tensor<8x17x17x72xf32>, tensor<8x9x9x72xf32>, tensor<3x9x9x72xf32>
}
