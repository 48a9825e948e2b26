// RUN: weft-opt %s --split-input-file --weft-fuse --weft-assign-layouts | FileCheck %s
// RUN: weft-opt %s --split-input-file --weft-fuse --weft-assign-layouts=target=cuda | FileCheck %s --check-prefix=GPU

// CHECK: graph.target = "systolic"
// CHECK-LABEL: @padded_to_tiles
// CHECK-SAME: tensor<13x77xf32, #graph.layout<rows [0] cols [1] tile 8x128 padded 16x128>>
// CHECK-SAME: tensor<3x5x130xbf16, #graph.layout<rows [0, 1] cols [2] tile 8x128 padded 16x256>>
// GPU-LABEL: @padded_to_tiles
// GPU-SAME: tensor<13x77xf32, #graph.layout<rows [0] cols [1] tile 1x8 padded 13x80>>
func.func @padded_to_tiles(%x: tensor<13x77xf32>, %y: tensor<3x5x130xbf16>) {
  return
}

// -----

// CHECK-LABEL: @narrow_rows_collapse
// CHECK-SAME: tensor<4096x1xf32, #graph.layout<rows [] cols [0, 1] tile 8x128 padded 8x4096>>
// CHECK-SAME: tensor<64x64x3xf32, #graph.layout<rows [0] cols [1, 2] tile 8x128 padded 64x256>>
// Rows that are half padding collapse only if that leaves none.
// CHECK-SAME: tensor<8x2x64xf32, #graph.layout<rows [0] cols [1, 2] tile 8x128 padded 8x128>>
// CHECK-SAME: tensor<64x3x64xf32, #graph.layout<rows [0, 1] cols [2] tile 8x128 padded 192x128>>
func.func @narrow_rows_collapse(%column: tensor<4096x1xf32>, %image: tensor<64x64x3xf32>,
                                %even: tensor<8x2x64xf32>, %odd: tensor<64x3x64xf32>) {
  return
}

// -----

// CHECK-LABEL: @wide_integers
// CHECK-SAME: padded 8x128 planes>
// GPU-LABEL: @wide_integers
// GPU-NOT: planes
func.func @wide_integers(%ids: tensor<100xi64>) {
  return
}

// -----

// CHECK-LABEL: @an_input_lies_as_it_is_read
// CHECK-SAME: %arg0: tensor<200x300xf32, #graph.layout<rows [1] cols [0] tile 8x128 padded 304x256>>
func.func @an_input_lies_as_it_is_read(%x: tensor<200x300xf32>) -> tensor<300x200xf32> {
  %y = graph.transpose %x order [1, 0] : tensor<200x300xf32> -> tensor<300x200xf32>
  return %y : tensor<300x200xf32>
}

// -----

// CHECK-LABEL: @readers_disagree
// CHECK-SAME: %arg0: tensor<200x200xf32, #graph.layout<rows [0] cols [1]
func.func @readers_disagree(%x: tensor<200x200xf32>) -> tensor<200x200xf32> {
  %flipped = graph.transpose %x order [1, 0] : tensor<200x200xf32> -> tensor<200x200xf32>
  %y = arith.addf %x, %flipped : tensor<200x200xf32>
  return %y : tensor<200x200xf32>
}

// -----

// CHECK-LABEL: @a_batch_dimension_is_not_contiguous
// CHECK-SAME: %arg0: tensor<99x128x4xf32, #graph.layout<rows [2, 0] cols [1]
func.func @a_batch_dimension_is_not_contiguous(%x: tensor<99x128x4xf32>) -> tensor<4x99x99xf32> {
  %y = graph.matmul %x, %x batch [2] x [2] contract [1] x [1] : tensor<99x128x4xf32>, tensor<99x128x4xf32> -> tensor<4x99x99xf32>
  return %y : tensor<4x99x99xf32>
}

// -----

// CHECK-LABEL: @a_written_layout_stays
// CHECK-SAME: padded 128x512>
func.func @a_written_layout_stays(%x: tensor<3x5xf32, #graph.layout<rows [0] cols [1] tile 8x128 padded 128x512>>) {
  return
}

// -----

// Each head's keys adjoin, before and after the update.
// CHECK-LABEL: @a_cache_is_stored_by_head
// CHECK-SAME: %arg0: tensor<64x4x128xf32, #graph.layout<rows [1, 0] cols [2]
// CHECK-SAME: -> (tensor<64x4x128xf32, #graph.layout<rows [1, 0] cols [2]
func.func @a_cache_is_stored_by_head(%cache: tensor<64x4x128xf32>, %token: tensor<1x4x128xf32>,
    %at: tensor<i32>) -> (tensor<64x4x128xf32>, tensor<4x1x64xf32>) {
  %keys = graph.insert %token into %cache[%at, %at, %at] step [1, 1, 1]
      : tensor<1x4x128xf32>, tensor<64x4x128xf32>, tensor<i32>, tensor<i32>, tensor<i32> -> tensor<64x4x128xf32>
  %scores = graph.matmul %token, %keys batch [1] x [1] contract [2] x [2] : tensor<1x4x128xf32>, tensor<64x4x128xf32> -> tensor<4x1x64xf32>
  return %keys, %scores : tensor<64x4x128xf32>, tensor<4x1x64xf32>
}
