// RUN: weft-opt %s --weft-fuse --weft-assign-layouts --weft-tile --remarks-filter='assign-layouts|tile' -o %t 2>&1 \
// RUN:   | FileCheck %s

!m = tensor<8x16xf32>

// CHECK-DAG: argument 0 of 8x16 lies as {{.*}}; its order stays, as kernels want each of dimensions 0 and 1 contiguous
// CHECK-DAG: argument 1 of 8x128 lies as {{.*}}; its kernels want dimension 1 contiguous
// CHECK-DAG: argument 2 of 4 lies as {{.*}} padded to 8x256; that was written by hand
// CHECK-DAG: cuts 8x128 into blocks of 8x128, {{.*}}, the only shape on offer that fits
func.func @main(%both: !m, %plain: tensor<8x128xf32>,
                %written: tensor<4xf32, #graph.layout<rows [] cols [0] tile 8x128 padded 8x256>>)
    -> (!m, tensor<16x8xf32>, tensor<8x128xf32>) {
  %along = arith.negf %both : !m
  %across = graph.transpose %both order [1, 0] : !m -> tensor<16x8xf32>
  %y = arith.negf %plain : tensor<8x128xf32>
  return %along, %across, %y : !m, tensor<16x8xf32>, tensor<8x128xf32>
}
