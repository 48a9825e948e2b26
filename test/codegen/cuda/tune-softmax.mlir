// DEFINE: %{tile} = weft compile --target=cuda:a100 --blocks=64x64x64 --emit=tile
// DEFINE: %{tune} = weft-opt --weft-cuda-tune-softmax

// The factor of 100 leaves the scores, and both the causal mask and the padding can be skipped.
// RUN: %{tile} %S/Inputs/attention-causal.mlir | %{tune} | FileCheck %s --check-prefix=CAUSAL
// CAUSAL: %[[PRODUCTS:.*]] = tile.contract
// CAUSAL: arith.select %{{.*}}, %[[PRODUCTS]], %{{.*}} {cuda.usually = true}
// CAUSAL: %[[SCORES:.*]] = tile.mask {{.*}} {cuda.usually = true}
// CAUSAL: %[[SLOPE:.*]] = arith.constant dense<144.2695{{.*}}> : vector<64x64xf32>
// CAUSAL: %[[EXPONENT:.*]] = math.fma %{{.*}}, %[[SLOPE]]
// CAUSAL: math.exp2 %[[EXPONENT]] fastmath<afn>

// A product that is rounded stays. This mask hides where its condition holds.
// RUN: %{tile} %S/Inputs/attention-extreme.mlir | %{tune} | FileCheck %s --check-prefix=ROUNDED
// ROUNDED: tile.contract
// ROUNDED: arith.mulf {{.*}} : vector<64x64xbf16>
// ROUNDED: arith.select {{.*}} {cuda.usually = false}

// Nothing is known of a mask from memory, and a bias keeps the factor in the scores.
// RUN: %{tile} %S/Inputs/attention-masked.mlir | %{tune} | FileCheck %s --check-prefix=MEMORY
// MEMORY: %[[PRODUCTS:.*]] = tile.contract
// MEMORY: arith.mulf %[[PRODUCTS]]
// MEMORY: arith.select %{{[^ ]*}}, %{{[^ ]*}}, %{{[^ ]*}} : vector<64x64xi1>

// Kernels with no attention stay as they are.
// RUN: %{tile} %S/Inputs/reductions.mlir | weft-opt > %t
// RUN: %{tune} %t | diff - %t
