// RUN: weft-opt %s --weft-cuda-group-blocks | FileCheck %s

// Twelve rows make a group of eight and a group of four.
// CHECK-LABEL: @wide
tile.kernel @wide grid 384 block [128, 128, 32] {
  %c32 = arith.constant 32 : index
  // CHECK: %[[ID:.*]] = tile.block_id
  // CHECK: %[[WITHIN:.*]] = arith.remui %[[ID]], %c256
  // CHECK: %[[HEIGHT:.*]] = arith.minsi %{{.*}}, %c8
  // CHECK: %[[COL:.*]] = arith.divui %[[WITHIN]], %[[HEIGHT]]
  // CHECK: %[[GROUPED:.*]] = arith.addi %[[COL]]
  // CHECK: arith.remui %[[GROUPED]], %c32
  %id = tile.block_id
  %col = arith.remui %id, %c32 : index
}

// CHECK-LABEL: @narrow
tile.kernel @narrow grid 384 block [128, 128, 32] {
  %c8 = arith.constant 8 : index
  // CHECK: %[[ID:.*]] = tile.block_id
  // CHECK-NEXT: arith.remui %[[ID]], %c8
  %id = tile.block_id
  %col = arith.remui %id, %c8 : index
}

// CHECK-LABEL: @no_contraction
tile.kernel @no_contraction grid 384 block [8, 128, 0] {
  %c32 = arith.constant 32 : index
  // CHECK: %[[ID:.*]] = tile.block_id
  // CHECK-NEXT: arith.remui %[[ID]], %c32
  %id = tile.block_id
  %col = arith.remui %id, %c32 : index
}

// CHECK-LABEL: @longest_first
tile.kernel @longest_first grid 384 block [128, 128, 32] {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // CHECK: %[[REVERSED:.*]] = arith.subi %c383
  // CHECK: scf.for %{{.*}} to %[[REVERSED]]
  %id = tile.block_id
  scf.for %step = %c0 to %id step %c1 {}
}

// CHECK-LABEL: @long_with_short
tile.kernel @long_with_short grid 384 block [128, 128, 32] attributes {cuda.warpgroups} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  // CHECK: %[[EARLY:.*]] = arith.shrui
  // CHECK: arith.subi %c15, %[[EARLY]]
  %id = tile.block_id
  %row = arith.remui %id, %c16 : index
  scf.for %step = %c0 to %row step %c1 {}
}
