// Enough tiles and steps for every ring of a few multiprocessors to wrap around.
func.func @main(%a: tensor<768x640xbf16>, %b: tensor<640x512xbf16>) -> tensor<768x512xbf16> {
  %result = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<768x640xbf16>, tensor<640x512xbf16>) -> tensor<768x512xbf16>
  return %result : tensor<768x512xbf16>
}
