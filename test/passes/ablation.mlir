// RUN: weft-opt %s --weft-fuse --weft-assign-layouts --weft-tile | FileCheck %s

// CHECK: tile.kernel {{.*}} tile.extents = array<i64: 8, 128, 128>
// CHECK-COUNT-3: tile.launch
// CHECK-NOT: tile.launch
module attributes {weft.unfused} {
  func.func @main(%x: tensor<8x128xbf16>, %w: tensor<128x128xbf16>) -> tensor<128x8xf32> {
    %sum = graph.matmul %x, %w contract [1] x [0] : tensor<8x128xbf16>, tensor<128x128xbf16> -> tensor<8x128xf32>
    %square = arith.mulf %sum, %sum : tensor<8x128xf32>
    %view = graph.transpose %square order [1, 0] : tensor<8x128xf32> -> tensor<128x8xf32>
    %y = arith.negf %view : tensor<128x8xf32>
    return %y : tensor<128x8xf32>
  }
}
