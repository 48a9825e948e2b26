// Enough tiles and steps for every ring of a few multiprocessors to wrap around.
func.func @main(%a: tensor<768x576xbf16>, %b: tensor<576x512xbf16>) -> tensor<768x512xbf16> {
  %result = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<768x576xbf16>, tensor<576x512xbf16>) -> tensor<768x512xbf16>
  return %result : tensor<768x512xbf16>
}
