// Few long rows, each read several times: a softmax that also returns its maxima, and a variance.
!rows = tensor<3x100000xf32>
!tall = tensor<16384x24xf32>

func.func @main(%x: !rows, %tall: !tall) -> (!rows, tensor<3xf32>, tensor<24xf32>) {
  %max = graph.reduce maximumf %x dims [1] : !rows -> tensor<3xf32>
  %maxes = graph.broadcast %max dims [0] : tensor<3xf32> -> !rows
  %shifted = arith.subf %x, %maxes : !rows
  %exp = math.exp %shifted : !rows
  %sum = graph.reduce addf %exp dims [1] : !rows -> tensor<3xf32>
  %sums = graph.broadcast %sum dims [0] : tensor<3xf32> -> !rows
  %softmax = arith.divf %exp, %sums : !rows

  %total = graph.reduce addf %tall dims [0] : !tall -> tensor<24xf32>
  %totals = graph.broadcast %total dims [1] : tensor<24xf32> -> !tall
  %centred = arith.subf %tall, %totals : !tall
  %squares = arith.mulf %centred, %centred : !tall
  %energy = graph.reduce addf %squares dims [0] : !tall -> tensor<24xf32>
  return %softmax, %max, %energy : !rows, tensor<3xf32>, tensor<24xf32>
}
