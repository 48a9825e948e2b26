// RUN: weft-opt %s --systolic-schedule --split-input-file --verify-diagnostics | FileCheck %s

module attributes {graph.target = "systolic:v4"} {
  // The chip has one adder and one multiplier.
  // CHECK-LABEL: @ports
  // CHECK-NEXT:    bundle {
  // CHECK-NEXT:      op f.add v1
  // CHECK-NEXT:      op f.mul v3
  // CHECK-NEXT:    }
  // CHECK-NEXT:    bundle {
  // CHECK-NEXT:      op f.add v2
  systolic.routine @ports vmem 0 smem 0 {
    op f.add v1, v0, v0
    op f.add v2, v0, v0
    op f.mul v3, v0, v0
  }

  // CHECK-LABEL: @longest_path_first
  // CHECK-NEXT:    bundle {
  // CHECK-NEXT:      op v.ld v1
  // CHECK-NEXT:    }
  // CHECK-NEXT:    bundle {
  // CHECK-NEXT:      op v.ld v0
  // CHECK-NEXT:      op f.exp2 v2, v1
  // CHECK-NEXT:    }
  systolic.routine @longest_path_first vmem 0 smem 0 {
    op v.ld v0, 0, 0, 512
    op v.ld v1, 0, 4096, 512
    op f.exp2 v2, v1
    op f.add v3, v0, v2
  }

  // Loads from another area, or from beside the stored rows, pass a store. One that may overlap waits.
  // CHECK-LABEL: @memory_order
  // CHECK:         op v.ld v2
  // CHECK:         op v.ld v3
  // CHECK:         op v.st v1
  // CHECK:         op v.ld v4
  systolic.routine @memory_order vmem 0 smem 0 {
    op f.exp2 v1, v0
    op v.st v1, s0, 0, 1024 in 1
    op v.ld v2, s1, 0, 1024 in 2
    op v.ld v3, s0, 512, 1024 in 1
    op v.ld v4, s0, 1024, 1024 in 1
  }

  // The division delays the first access. Only the store to another area may use that time.
  // CHECK-LABEL: @store_waits_for_a_load
  // CHECK:         op v.st v2
  // CHECK:         op v.ld v0
  // CHECK:         op v.st v1
  systolic.routine @store_waits_for_a_load vmem 0 smem 0 {
    op s.div s1, s0, 3
    op v.ld v0, s1, 0, 512 in 1
    op v.st v1, s2, 0, 512 in 1
    op v.st v2, s3, 0, 512 in 2
  }

  // CHECK-LABEL: @store_waits_for_a_store
  // CHECK:         op v.st v2
  // CHECK:         op v.st v0
  // CHECK:         op v.st v1
  systolic.routine @store_waits_for_a_store vmem 0 smem 0 {
    op s.div s1, s0, 3
    op v.st v0, s1, 0, 512 in 1
    op v.st v1, s2, 0, 512 in 1
    op v.st v2, s3, 0, 512 in 2
  }

  // CHECK-LABEL: @nothing_passes_a_wait
  // CHECK:         op dma.wait
  // CHECK:         op v.ld
  systolic.routine @nothing_passes_a_wait vmem 0 smem 0 {
    op s.div s1, s0, 3
    op dma.wait s1
    op v.ld v0, 0, 0, 512 in 1
  }

  // CHECK-LABEL: @other_areas_pass_a_wait
  // CHECK:         op v.ld v1
  // CHECK:         op dma.wait
  // CHECK:         op v.ld v0
  systolic.routine @other_areas_pass_a_wait vmem 0 smem 0 {
    op s.div s1, s0, 3
    op dma.wait s1 in 1
    op v.ld v0, 0, 0, 512 in 1
    op v.ld v1, 4096, 0, 512 in 2
  }

  // Other work fills the MXU's latency, and the branch closes the last bundle.
  // CHECK-LABEL: @pop_waits_for_its_result
  // CHECK:         op mxu.mul.8
  // CHECK:         op f.add
  // CHECK:         op mxu.pop
  // CHECK-NEXT:    op br.lt s0, 4, repeat
  systolic.routine @pop_waits_for_its_result vmem 0 smem 0 {
    loop {
      op mxu.mul.8 mxu0, v0
      op mxu.pop v1, mxu0
      op f.exp2 v2, v0
      op f.add v3, v2, v2
      op br.lt s0, 4, repeat
    }
  }

  // CHECK-LABEL: @bundles_stay
  // CHECK-COUNT-2: bundle {
  systolic.routine @bundles_stay vmem 0 smem 0 {
    bundle { op s.mov s0, 0 }
    bundle { op s.mov s1, 0 }
  }
}

// -----

module attributes {graph.target = "systolic:v4"} {
  // expected-error @+1 {{registers are virtual; run systolic-allocate-registers first}}
  systolic.routine virtual @early vmem 0 smem 0 {
    op ret
  }
}

// -----

// expected-error @+1 {{h100 is not a systolic chip}}
module attributes {graph.target = "cuda:h100"} {
}
