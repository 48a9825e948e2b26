// RUN: weft-opt %s --weft-cuda-distribute --cse | weft-opt | FileCheck %s

!f32 = !tile.buffer<tensor<64x1024xf32, #graph.layout<rows [0] cols [1] tile 1x8 padded 64x1024>>>
!bf16 = !tile.buffer<tensor<64x1024xbf16, #graph.layout<rows [0] cols [1] tile 1x8 padded 64x1024>>>
!i1 = !tile.buffer<tensor<64x1024xi1, #graph.layout<rows [0] cols [1] tile 1x8 padded 64x1024>>>
!i32 = !tile.buffer<tensor<64x1024xi32, #graph.layout<rows [0] cols [1] tile 1x8 padded 64x1024>>>
!i64 = !tile.buffer<tensor<64x1024xi64, #graph.layout<rows [0] cols [1] tile 1x8 padded 64x1024>>>

// CHECK: module @cuda.device
module attributes {graph.target = "cuda:a100", graph.version = 1} {
  // The wider type sets the length of a thread's run, so that no access leaves gaps between lanes.
  // CHECK-LABEL: llvm.func @whole_tiles
  // CHECK-SAME: {llvm.noalias, llvm.readonly}, %{{.*}} {llvm.noalias})
  // CHECK-SAME: cuda.shared_bytes = 0 {{.*}} nvvm.reqntid = array<i32: 128>
  // CHECK-NOT: {{arith.select|scf.if}}
  // CHECK-COUNT-2: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
  // CHECK-COUNT-8: arith.truncf %{{.*}} : f32 to bf16
  // CHECK-NOT: scf.if
  // CHECK-COUNT-2: llvm.store {{.*}} {alignment = 8 : i64} : vector<4xbf16>
  tile.kernel @whole_tiles grid 64 block [1, 1024, 0] attributes {cuda.threads = 128} {
  ^bb0(%in: !f32, %out: !bf16):
    %c1 = arith.constant 1 : index
    %c1024 = arith.constant 1024 : index
    %id = tile.block_id
    %base = arith.muli %id, %c1024 : index
    %x = tile.load %in[%base] strides [1024, 1] valid [%c1, %c1024] : !f32 -> vector<1x1024xf32>
    %y = arith.truncf %x : vector<1x1024xf32> to vector<1x1024xbf16>
    tile.store %y to %out[%base] strides [1024, 1] valid [%c1, %c1024] : !bf16, vector<1x1024xbf16>
  }

  // The load starts at element 2, and the store ends within a vector.
  // CHECK-LABEL: llvm.func @misaligned_and_ragged
  // CHECK: arith.select
  // CHECK-COUNT-2: llvm.load {{.*}} {alignment = 8 : i64} : !llvm.ptr<1> -> vector<2xf32>
  // CHECK: scf.if
  // CHECK-COUNT-4: llvm.store {{.*}} {alignment = 4 : i64} : f32
  tile.kernel @misaligned_and_ragged grid 1 block [1, 128, 0] {
  ^bb0(%in: !f32, %out: !f32):
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c77 = arith.constant 77 : index
    %x = tile.load %in[%c2] strides [1024, 1] valid [%c1, %c77] : !f32 -> vector<1x128xf32>
    tile.store %x to %out[%c0] strides [1024, 1] valid [%c1, %c77] : !f32, vector<1x128xf32>
  }

  // Each thread holds a 4x4 square, so both sides move vectors.
  // CHECK-LABEL: llvm.func @transpose
  // CHECK-COUNT-4: llvm.load {{.*}} -> vector<4xf32>
  // CHECK-COUNT-4: llvm.store {{.*}} : vector<4xf32>
  tile.kernel @transpose grid 1 block [32, 32, 0] {
  ^bb0(%in: !f32, %out: !f32):
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %x = tile.load %in[%c0] strides [1, 1024] valid [%c32, %c32] : !f32 -> vector<32x32xf32>
    tile.store %x to %out[%c0] strides [1024, 1] valid [%c32, %c32] : !f32, vector<32x32xf32>
  }

  // CHECK-LABEL: llvm.func @in_place
  // CHECK: llvm.load
  // CHECK: nvvm.barrier0
  // CHECK: llvm.store
  // CHECK-NEXT: nvvm.barrier0
  tile.kernel @in_place grid 1 block [1, 256, 0] {
  ^bb0(%both: !f32):
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    %x = tile.load %both[%c1] strides [0, 1] valid [%c1, %c256] : !f32 -> vector<1x256xf32>
    tile.store %x to %both[%c0] strides [0, 1] valid [%c1, %c256] : !f32, vector<1x256xf32>
  }

  // CHECK-LABEL: llvm.func @gather_rows
  // CHECK: llvm.load {{.*}} -> i32
  // CHECK: llvm.load {{.*}} -> vector<4xf32>
  // CHECK: llvm.store {{.*}} : vector<4xi8>
  tile.kernel @gather_rows grid 1 block [8, 16, 0] {
  ^bb0(%table: !f32, %ids: !i32, %out: !i1):
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %pitch = arith.constant dense<1024> : vector<8x1xi32>
    %rows = tile.load %ids[%c0] strides [1, 0] valid [%c8, %c1] : !i32 -> vector<8x1xi32>
    %offsets = arith.muli %rows, %pitch : vector<8x1xi32>
    %x = tile.load %table[%c0 + %offsets : vector<8x1xi32>] strides [0, 1] valid [%c8, %c16]
        : !f32 -> vector<8x16xf32>
    %nan = arith.cmpf uno, %x, %x : vector<8x16xf32>
    tile.store %nan to %out[%c0] strides [1024, 1] valid [%c8, %c16] : !i1, vector<8x16xi1>
  }

  // CHECK-LABEL: llvm.func @a_warp_for_each_row
  // CHECK-SAME: cuda.shared_bytes = 0
  // CHECK-COUNT-5: nvvm.shfl.sync bfly
  // CHECK-NOT: {{nvvm.shfl|nvvm.barrier}}
  // CHECK: scf.if
  // CHECK-NEXT: llvm.store
  tile.kernel @a_warp_for_each_row grid 1 block [8, 512, 0] {
  ^bb0(%in: !f32, %out: !f32):
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c512 = arith.constant 512 : index
    %x = tile.load %in[%c0] strides [1024, 1] valid [%c8, %c512] : !f32 -> vector<8x512xf32>
    %sum = tile.reduce addf %x axis 1 : vector<8x512xf32> -> vector<8x1xf32>
    tile.store %sum to %out[%c0] strides [1, 0] valid [%c8, %c1] : !f32, vector<8x1xf32>
  }

  // Eight warps meet in shared memory, and 64 bits take two shuffles.
  // CHECK-LABEL: llvm.func @a_block_for_each_row
  // CHECK-SAME: cuda.shared_bytes = 64
  // CHECK-COUNT-10: nvvm.shfl.sync bfly
  // CHECK: llvm.store {{.*}} : i64, !llvm.ptr<3>
  // CHECK: nvvm.barrier0
  // CHECK-COUNT-8: llvm.load {{.*}} : !llvm.ptr<3> -> i64
  // CHECK: nvvm.barrier0
  tile.kernel @a_block_for_each_row grid 1 block [1, 1024, 0] {
  ^bb0(%in: !i64, %out: !i64):
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c1024 = arith.constant 1024 : index
    %x = tile.load %in[%c0] strides [1024, 1] valid [%c1, %c1024] : !i64 -> vector<1x1024xi64>
    %max = tile.reduce maxs %x axis 1 : vector<1x1024xi64> -> vector<1x1xi64>
    tile.store %max to %out[%c0] strides [0, 0] valid [%c1, %c1] : !i64, vector<1x1xi64>
  }
}
