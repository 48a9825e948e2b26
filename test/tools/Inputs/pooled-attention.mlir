// Self-attention over a sequence, and its mean. No input says which positions are real.
func.func public @main(%x: tensor<?x16xf32>) -> (tensor<?x16xf32>, tensor<16xf32>) {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x16xf32>) -> tensor<i32>
  %y:2 = call @model(%n, %x) : (tensor<i32>, tensor<?x16xf32>) -> (tensor<?x16xf32>, tensor<16xf32>)
  return %y#0, %y#1 : tensor<?x16xf32>, tensor<16xf32>
}
func.func private @model(%n: tensor<i32> {jax.global_constant = "sequence"}, %x: tensor<?x16xf32>) -> (tensor<?x16xf32>, tensor<16xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %side = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %square = stablehlo.concatenate %side, %side, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %scores = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (tensor<?x16xf32>, tensor<?x16xf32>) -> tensor<?x?xf32>
  %max = stablehlo.reduce(%scores init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
  %maxes = stablehlo.dynamic_broadcast_in_dim %max, %square, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %shifted = stablehlo.subtract %scores, %maxes : tensor<?x?xf32>
  %powers = stablehlo.exponential %shifted : tensor<?x?xf32>
  %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
  %sums = stablehlo.dynamic_broadcast_in_dim %sum, %square, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %weights = stablehlo.divide %powers, %sums : tensor<?x?xf32>
  %y = stablehlo.dot_general %weights, %x, contracting_dims = [1] x [0] : (tensor<?x?xf32>, tensor<?x16xf32>) -> tensor<?x16xf32>
  %total = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<?x16xf32>, tensor<f32>) -> tensor<16xf32>
  %count = stablehlo.convert %n : (tensor<i32>) -> tensor<f32>
  %counts = stablehlo.broadcast_in_dim %count, dims = [] : (tensor<f32>) -> tensor<16xf32>
  %mean = stablehlo.divide %total, %counts : tensor<16xf32>
  return %y, %mean : tensor<?x16xf32>, tensor<16xf32>
}
