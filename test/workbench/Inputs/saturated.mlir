// Only an input that is far from 0 tells tanh(x * 0.5) from tanh(x) * 0.5 by 40%.
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %far = arith.constant dense<50.0> : tensor<4x4xf32>
  %half = arith.constant dense<0.5> : tensor<4x4xf32>
  %shifted = arith.addf %x, %far : tensor<4x4xf32>
  %scaled = arith.mulf %shifted, %half : tensor<4x4xf32>
  %y = math.tanh %scaled : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
