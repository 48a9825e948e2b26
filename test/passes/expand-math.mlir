// RUN: weft-opt %s --weft-expand-math | FileCheck %s
// RUN: weft-opt %s --weft-expand-math=keep-tanh | FileCheck %s --check-prefix=KEEP
// RUN: weft-opt %s --weft-expand-math=precise-log2 | FileCheck %s --check-prefix=LOG2
// RUN: weft-opt %s --weft-expand-math=rough-tanh | FileCheck %s --check-prefix=ROUGH
// ArithmeticTest.cpp checks the values.

!floats = vector<8x128xf32>
!halves = vector<8x128xbf16>
!words = vector<8x128xi32>

// CHECK-LABEL: @only_primitives
// CHECK-NOT: math.{{exp |tanh|erf|sqrt|sin|log |powf}}
// CHECK: return
func.func @only_primitives(%x: !floats) -> !floats {
  %0 = math.exp %x : !floats
  // KEEP: math.tanh
  %1 = math.tanh %0 : !floats
  %2 = math.erf %1 : !floats
  %3 = math.sqrt %2 : !floats
  %4 = math.sin %3 : !floats
  %5 = math.log %4 : !floats
  %6 = math.powf %5, %x : !floats
  return %6 : !floats
}

// CHECK-LABEL: @primitives_and_scalars_stay
// CHECK-NEXT: math.rsqrt %arg0
// CHECK-NEXT: arith.divui %arg1, %arg1 : index
// CHECK-NEXT: return
func.func @primitives_and_scalars_stay(%x: !floats, %i: index) -> (!floats, index) {
  %0 = math.rsqrt %x : !floats
  %1 = arith.divui %i, %i : index
  return %0, %1 : !floats, index
}

// CHECK-LABEL: @each_op_rounds
// CHECK-NEXT: arith.extf
// CHECK-NEXT: arith.mulf {{.*}} : vector<8x128xf32>
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: arith.extf
// CHECK-NEXT: arith.addf {{.*}} : vector<8x128xf32>
// CHECK-NEXT: arith.truncf
func.func @each_op_rounds(%x: !halves) -> !halves {
  %0 = arith.mulf %x, %x : !halves
  %1 = arith.addf %0, %x : !halves
  return %1 : !halves
}

// CHECK-LABEL: @only_a_rounded_quotient_takes_the_reciprocal
// CHECK: arith.divf {{.*}} : vector<8x1xf32>
// CHECK: arith.truncf
// CHECK-NEXT: arith.divf %arg0, {{.*}} : vector<8x128xf32>
func.func @only_a_rounded_quotient_takes_the_reciprocal(%x: !floats, %sums: vector<8x1xf32>)
    -> (!halves, !floats) {
  %wide = vector.broadcast %sums : vector<8x1xf32> to !floats
  %0 = arith.divf %x, %wide : !floats
  %rounded = arith.truncf %0 : !floats to !halves
  %precise = arith.divf %x, %wide : !floats
  return %rounded, %precise : !halves, !floats
}

// CHECK-LABEL: @rounded_quotients
// CHECK: arith.constant dense<0.333333343>
// CHECK: arith.divf %arg0, %arg1 fastmath<arcp>
// CHECK: arith.divf %arg1, %arg0 :
func.func @rounded_quotients(%x: !floats, %y: !floats) -> (!halves, !halves, !halves) {
  %three = arith.constant dense<3.0> : !floats
  %third = arith.divf %x, %three : !floats
  %0 = arith.truncf %third : !floats to !halves
  %ratio = arith.divf %x, %y : !floats
  %scaled = arith.mulf %ratio, %x : !floats
  %1 = arith.truncf %scaled : !floats to !halves
  %inverse = arith.divf %y, %x : !floats
  %cancelling = arith.subf %inverse, %x : !floats
  %2 = arith.truncf %cancelling : !floats to !halves
  return %0, %1, %2 : !halves, !halves, !halves
}

// CHECK-LABEL: @logistic
// CHECK: math.exp2 {{.*}} fastmath<afn>
// CHECK: arith.divf {{.*}} fastmath<afn>
// CHECK: math.exp2 %{{[0-9]+}} :
func.func @logistic(%x: !floats, %y: !floats) -> (!floats, !floats) {
  %one = arith.constant dense<1.0> : !floats
  %0 = math.exp %x fastmath<afn> : !floats
  %1 = arith.addf %0, %one : !floats
  %2 = arith.divf %one, %1 : !floats
  %mayBeTiny = math.exp %y fastmath<afn> : !floats
  return %2, %mayBeTiny : !floats, !floats
}

// Neither may lose a divisor that is huge or subnormal.
// CHECK-LABEL: @whole_range_of_divisors
// CHECK-COUNT-2: arith.divf {{.*}} fastmath<arcp>
func.func @whole_range_of_divisors(%x: !floats, %y: !floats) -> (!floats, !floats) {
  %one = arith.constant dense<1.0> : !floats
  %0 = math.exp %x fastmath<afn> : !floats
  %1 = arith.addf %0, %one : !floats
  %2 = arith.divf %0, %1 : !floats
  %3 = arith.divf %x, %y fastmath<afn> : !floats
  return %2, %3 : !floats, !floats
}

// CHECK-LABEL: @one_plus_tanh
// CHECK-NOT: arith.select
// CHECK: return
// KEEP-LABEL: @one_plus_tanh
// KEEP: math.tanh
func.func @one_plus_tanh(%x: !floats) -> !floats {
  %one = arith.constant dense<1.0> : !floats
  %0 = math.tanh %x : !floats
  %1 = arith.addf %one, %0 : !floats
  return %1 : !floats
}

// CHECK-LABEL: @only_a_marked_tanh_stays
// CHECK-NOT: math.tanh
// ROUGH-LABEL: @only_a_marked_tanh_stays
// ROUGH: math.tanh %arg0 fastmath<afn>
// ROUGH-NOT: math.tanh
func.func @only_a_marked_tanh_stays(%x: !floats) -> !floats {
  %0 = math.tanh %x fastmath<afn> : !floats
  %1 = math.tanh %0 : !floats
  return %1 : !floats
}

// CHECK-LABEL: @division_is_guarded
// CHECK: %[[DIVISOR:.*]] = arith.select
// CHECK: arith.divsi %arg0, %[[DIVISOR]]
func.func @division_is_guarded(%x: !words, %y: !words) -> !words {
  %0 = arith.divsi %x, %y : !words
  return %0 : !words
}

// CHECK-LABEL: @safe_constants_need_no_guard
// CHECK-NEXT: arith.constant dense<7>
// CHECK-NEXT: arith.divsi
// CHECK-NEXT: arith.shli
// CHECK-NEXT: return
func.func @safe_constants_need_no_guard(%x: !words) -> !words {
  %seven = arith.constant dense<7> : !words
  %0 = arith.divsi %x, %seven : !words
  %1 = arith.shli %0, %seven : !words
  return %1 : !words
}

// LOG2-LABEL: @logarithm
// LOG2:       %[[LOG2:.*]] = math.log2 %arg0
// LOG2-NEXT:  arith.constant dense<0.693147182>
// LOG2-NEXT:  %[[LOG:.*]] = arith.mulf %[[LOG2]]
// LOG2-NEXT:  return %[[LOG]]
func.func @logarithm(%x: !floats) -> !floats {
  %0 = math.log %x : !floats
  return %0 : !floats
}
