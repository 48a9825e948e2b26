// RUN: weft-opt %s --split-input-file --verify-diagnostics --weft-cuda-distribute \
// RUN:   --weft-cuda-lower-to-llvm

// expected-error @+1 {{the module is for v4, which is no GPU; compile it with --target=cuda}}
module attributes {graph.target = "systolic:v4"} {}

// -----

module attributes {graph.target = "cuda"} {
  // expected-error @+1 {{has a block that warps cannot divide; use powers of two from 1}}
  tile.kernel @odd_block grid 1 block [24, 128, 0] {
    %id = tile.block_id
  }
}

// -----

module attributes {graph.target = "cuda"} {
  tile.kernel @stray_tile grid 1 block [8, 128, 0] {
    // expected-error @+1 {{makes 'vector<8x64xf32>', which is no tile of the block}}
    %zero = arith.constant dense<0.0> : vector<8x64xf32>
  }
}

// -----

module attributes {graph.target = "cuda"} {
  tile.kernel @table grid 1 block [2, 16, 0] {
    // expected-error @+1 {{has a form that weft-tile does not make, so no GPU lowering}}
    %table = arith.constant dense<[[1], [2]]> : vector<2x1xi32>
  }
}

// -----

module attributes {graph.target = "cuda"} {
  tile.kernel @unsplit grid 1 block [16, 16, 16] {
    %zero = arith.constant dense<0.0> : vector<16x16xf32>
    // expected-error @+1 {{run weft-split-contractions first}}
    %sum = tile.contract %zero, %zero, %zero
        : vector<16x16xf32>, vector<16x16xf32> -> vector<16x16xf32>
  }
}

// -----

module attributes {graph.target = "cuda"} {
  tile.kernel @unexpanded grid 1 block [1, 32, 0] {
    %one = arith.constant dense<1.0> : vector<1x32xf32>
    // expected-error @+1 {{is no instruction of a GPU; run weft-expand-math first}}
    %y = math.erf %one : vector<1x32xf32>
  }
}

// -----

module attributes {graph.target = "cuda"} {
  // expected-error @+1 {{do not suit warpgroups; remove cuda.warpgroups}}
  tile.kernel @nothing_to_fetch grid 1 block [64, 64, 64] attributes {cuda.warpgroups} {
    %zero = arith.constant dense<0.0> : vector<64x64xf32>
    %one = arith.constant dense<1.0> : vector<64x64xbf16>
    %sum = tile.contract %one, %one, %zero
        : vector<64x64xbf16>, vector<64x64xbf16> -> vector<64x64xf32>
  }
}
