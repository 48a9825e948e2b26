// Scores in bf16 over a long cache. The first row is hidden altogether, the next few see only their
// last keys, and the last has scores far beyond what a fused multiply-add can cancel.
func.func @main(%q: tensor<6x64xbf16>, %k: tensor<4090x64xbf16>, %v: tensor<4090x64xbf16>)
    -> tensor<6x64xf32> {
  %gain = stablehlo.constant dense<[64.0, 64.0, 64.0, 64.0, 64.0, 1.0e20]> : tensor<6xbf16>
  %gains = stablehlo.broadcast_in_dim %gain, dims = [0] : (tensor<6xbf16>) -> tensor<6x64xbf16>
  %loud = stablehlo.multiply %q, %gains : tensor<6x64xbf16>
  %products = stablehlo.dot_general %loud, %k, contracting_dims = [1] x [1]
      : (tensor<6x64xbf16>, tensor<4090x64xbf16>) -> tensor<6x4090xbf16>
  %scale = stablehlo.constant dense<3.0> : tensor<6x4090xbf16>
  %scaled = stablehlo.multiply %products, %scale : tensor<6x4090xbf16>
  %wide = stablehlo.convert %scaled : (tensor<6x4090xbf16>) -> tensor<6x4090xf32>
  %first = stablehlo.constant dense<[5000, 4089, 4000, 2048, 0, 7]> : tensor<6xi32>
  %firsts = stablehlo.broadcast_in_dim %first, dims = [0] : (tensor<6xi32>) -> tensor<6x4090xi32>
  %key = stablehlo.iota dim = 1 : tensor<6x4090xi32>
  %isHidden = stablehlo.compare LT, %key, %firsts, SIGNED
      : (tensor<6x4090xi32>, tensor<6x4090xi32>) -> tensor<6x4090xi1>
  %hidden = stablehlo.constant dense<-3.40282347E+38> : tensor<6x4090xf32>
  %scores = stablehlo.select %isHidden, %hidden, %wide : tensor<6x4090xi1>, tensor<6x4090xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %max = stablehlo.reduce(%scores init: %lowest) applies stablehlo.maximum across dimensions = [1]
      : (tensor<6x4090xf32>, tensor<f32>) -> tensor<6xf32>
  %maxima = stablehlo.broadcast_in_dim %max, dims = [0] : (tensor<6xf32>) -> tensor<6x4090xf32>
  %shifted = stablehlo.subtract %scores, %maxima : tensor<6x4090xf32>
  %exp = stablehlo.exponential %shifted : tensor<6x4090xf32>
  %sum = stablehlo.reduce(%exp init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<6x4090xf32>, tensor<f32>) -> tensor<6xf32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<6xf32>) -> tensor<6x4090xf32>
  %weights = stablehlo.divide %exp, %sums : tensor<6x4090xf32>
  %rounded = stablehlo.convert %weights : (tensor<6x4090xf32>) -> tensor<6x4090xbf16>
  %out = stablehlo.dot_general %rounded, %v, contracting_dims = [1] x [0]
      : (tensor<6x4090xbf16>, tensor<4090x64xbf16>) -> tensor<6x64xf32>
  return %out : tensor<6x64xf32>
}
