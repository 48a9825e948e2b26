func.func @main(%x: tensor<40x30xf32>) -> tensor<40x30xf32> {
  %y = graph.loop(%x) trips 3 : (tensor<40x30xf32>) -> tensor<40x30xf32> {
  ^bb0(%carried: tensor<40x30xf32>):
    %sine = math.sin %carried : tensor<40x30xf32>
    %turned = graph.reverse %sine dims [1] : tensor<40x30xf32> -> tensor<40x30xf32>
    %sum = arith.addf %turned, %sine : tensor<40x30xf32>
    graph.yield %sum : tensor<40x30xf32>
  }
  %z = arith.negf %y : tensor<40x30xf32>
  return %z : tensor<40x30xf32>
}
