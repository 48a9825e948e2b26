// Every way of a warpgroup's sums to memory, ragged along every axis.
func.func @main(
    %x: tensor<330x72xbf16>,
    %w: tensor<72x200xbf16>,
    %bias: tensor<200xf32>,
    %scale: tensor<330xf32>,
    %residual: tensor<330x200xf32>)
    -> (tensor<330x200xf32>, tensor<330x200xbf16>, tensor<200x330xf32>, tensor<330x200xi1>,
        tensor<200x200xbf16>) {
  // Several results, of which TMA can store neither the transposed one nor the booleans.
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<330x72xbf16>, tensor<72x200xbf16>) -> tensor<330x200xf32>
  %scales = stablehlo.broadcast_in_dim %scale, dims = [0] : (tensor<330xf32>) -> tensor<330x200xf32>
  %scaled = stablehlo.multiply %product, %scales : tensor<330x200xf32>
  %sum = stablehlo.add %scaled, %residual : tensor<330x200xf32>
  %rounded = stablehlo.convert %product : (tensor<330x200xf32>) -> tensor<330x200xbf16>
  %turned = stablehlo.transpose %scaled, dims = [1, 0] : (tensor<330x200xf32>) -> tensor<200x330xf32>
  %greater = stablehlo.compare GT, %sum, %scales, FLOAT
      : (tensor<330x200xf32>, tensor<330x200xf32>) -> tensor<330x200xi1>
  // One that is long enough to become a loop.
  %gram = stablehlo.dot_general %w, %w, contracting_dims = [0] x [0]
      : (tensor<72x200xbf16>, tensor<72x200xbf16>) -> tensor<200x200xf32>
  %biases = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<200xf32>) -> tensor<200x200xf32>
  %biased = stablehlo.add %gram, %biases : tensor<200x200xf32>
  %active = stablehlo.tanh %biased : tensor<200x200xf32>
  %twice = stablehlo.tanh %active : tensor<200x200xf32>
  %narrow = stablehlo.convert %twice : (tensor<200x200xf32>) -> tensor<200x200xbf16>
  return %sum, %rounded, %turned, %greater, %narrow
      : tensor<330x200xf32>, tensor<330x200xbf16>, tensor<200x330xf32>, tensor<330x200xi1>,
        tensor<200x200xbf16>
}
