// The special functions on f32, built from arithmetic and the hardware's exp2, log2 and rsqrt.
// test/passes/ArithmeticTest.cpp holds each to its error bound.
#pragma once

#include "passes/arithmetic/Lanes.h"

namespace weft::arithmetic {

// Shared by the rest; in Elementary.cpp.

/// Horner's rule. The constant term comes first.
Lanes polynomial(Lanes x, ArrayRef<double> coefficients);
/// 1/first!, 1/(first + step)!, and so on up to 1/last!.
SmallVector<double> inverseFactorials(int first, int step, int last);
/// Within 2 ulp, and much cheaper than `/`. The divisor is not subnormal, and gives 0 beyond 2^126.
Lanes roughQuotient(Lanes x, Lanes y);
Lanes copySign(Lanes magnitude, Lanes sign);
Lanes round(Lanes x);
Lanes sqrt(Lanes x);
Lanes cbrt(Lanes x);
/// Exact, as C's fmod.
Lanes remainder(Lanes x, Lanes y);

// In Exponential.cpp.

Lanes exp(Lanes x);
/// For ops with a stated accuracy. They use no approximate instruction, and exp is within 1 ulp.
Lanes accurateExp(Lanes x);
Lanes accurateExpm1(Lanes x);
Lanes expm1(Lanes x);
Lanes log(Lanes x);
Lanes log1p(Lanes x);
Lanes pow(Lanes x, Lanes y);
Lanes sinh(Lanes x);
Lanes cosh(Lanes x);
Lanes tanh(Lanes x);
Lanes onePlusTanh(Lanes x);
Lanes asinh(Lanes x);
Lanes acosh(Lanes x);
Lanes atanh(Lanes x);
Lanes erf(Lanes x);
Lanes erfc(Lanes x);
/// For ops marked `afn`. The relative errors are at most 1e-5 and 4e-4, until the results
/// underflow.
Lanes fastExp(Lanes x);
Lanes fastErfc(Lanes x);
/// `fastExp`, but it may give 0 in place of a subnormal.
Lanes flushingExp(Lanes x);

// In Trigonometric.cpp.

Lanes sin(Lanes x);
Lanes cos(Lanes x);
Lanes tan(Lanes x);
Lanes asin(Lanes x);
Lanes acos(Lanes x);
Lanes atan(Lanes x);
Lanes atan2(Lanes y, Lanes x);

} // namespace weft::arithmetic
