// Causal, with enough tiles and steps for every ring of a few multiprocessors to wrap around.
func.func @main(%q: tensor<6x512x64xbf16>, %k: tensor<6x512x64xbf16>, %v: tensor<6x512x64xbf16>) -> tensor<6x512x64xbf16> {
  %products = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2]
      : (tensor<6x512x64xbf16>, tensor<6x512x64xbf16>) -> tensor<6x512x512xf32>
  %scale = stablehlo.constant dense<1.250000000e-01> : tensor<6x512x512xf32>
  %scores = stablehlo.multiply %products, %scale : tensor<6x512x512xf32>
  %query = stablehlo.iota dim = 1 : tensor<6x512x512xi32>
  %key = stablehlo.iota dim = 2 : tensor<6x512x512xi32>
  %seen = stablehlo.compare GE, %query, %key
      : (tensor<6x512x512xi32>, tensor<6x512x512xi32>) -> tensor<6x512x512xi1>
  %hidden = stablehlo.constant dense<0xFF800000> : tensor<6x512x512xf32>
  %masked = stablehlo.select %seen, %scores, %hidden : tensor<6x512x512xi1>, tensor<6x512x512xf32>
  %peak_start = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %peak_rows = stablehlo.reduce(%masked init: %peak_start) applies stablehlo.maximum across dimensions = [2]
      : (tensor<6x512x512xf32>, tensor<f32>) -> tensor<6x512xf32>
  %peak = stablehlo.broadcast_in_dim %peak_rows, dims = [0, 1]
      : (tensor<6x512xf32>) -> tensor<6x512x512xf32>
  %shifted = stablehlo.subtract %masked, %peak : tensor<6x512x512xf32>
  %powers = stablehlo.exponential %shifted : tensor<6x512x512xf32>
  %total_start = stablehlo.constant dense<0.0> : tensor<f32>
  %total_rows = stablehlo.reduce(%powers init: %total_start) applies stablehlo.add across dimensions = [2]
      : (tensor<6x512x512xf32>, tensor<f32>) -> tensor<6x512xf32>
  %total = stablehlo.broadcast_in_dim %total_rows, dims = [0, 1]
      : (tensor<6x512xf32>) -> tensor<6x512x512xf32>
  %wide = stablehlo.divide %powers, %total : tensor<6x512x512xf32>
  %weights = stablehlo.convert %wide : (tensor<6x512x512xf32>) -> tensor<6x512x512xbf16>
  %result = stablehlo.dot_general %weights, %v, batching_dims = [0] x [0], contracting_dims = [2] x [1]
      : (tensor<6x512x512xbf16>, tensor<6x512x64xbf16>) -> tensor<6x512x64xbf16>
  return %result : tensor<6x512x64xbf16>
}
