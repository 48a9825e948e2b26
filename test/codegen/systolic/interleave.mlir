// RUN: weft-opt %s --systolic-interleave | FileCheck %s

module attributes {graph.target = "systolic:v4"} {
  // Independent work moves into the XLU's latency, but nothing reads a store before it is made.
  // CHECK-LABEL: @later_work_fills_a_wait vmem 0 smem 0 {
  // CHECK:         op xlu.add
  // CHECK:         op f.exp2
  // CHECK:         op xlu.pop
  // CHECK-NEXT:    op v.st v1
  // CHECK-NEXT:    op v.ld v2
  systolic.routine virtual @later_work_fills_a_wait vmem 0 smem 0 attributes {systolic.interleave} {
    op v.ld v0, 0, 0, 512 in 1
    op xlu.add xlu0, v0
    op xlu.pop v1, xlu0
    op v.st v1, 4096, 0, 512 in 2
    op v.ld v2, 0, 4096, 512 in 2
    op v.st v2, 8192, 0, 512 in 3
    op v.ld v3, 12288, 0, 512 in 4
    op f.exp2 v4, v3
    op v.st v4, 16384, 0, 512 in 5
  }

  // The load would hold a register for as long as the result takes.
  // CHECK-LABEL: @a_strand_starts_when_it_can_finish
  // CHECK:         op f.exp2
  // CHECK:         op v.ld v0
  systolic.routine virtual @a_strand_starts_when_it_can_finish vmem 0 smem 0 attributes {systolic.interleave} {
    op xlu.add xlu0, 0
    op v.ld v0, 0, 0, 512 in 1
    op xlu.pop v1, xlu0
    op f.add v2, v0, v1
    op v.st v2, 0, 0, 512 in 1
    op v.ld v3, 4096, 0, 512 in 2
    op f.exp2 v4, v3
    op v.st v4, 4096, 0, 512 in 2
  }

  // CHECK-LABEL: @unmarked
  // CHECK:         op xlu.pop
  // CHECK:         op f.exp2
  systolic.routine virtual @unmarked vmem 0 smem 0 {
    op xlu.add xlu0, 0
    op xlu.pop v0, xlu0
    op f.exp2 v1, 0
  }
}
