// Exponentials, logarithms and the functions made of them. Coefficients written in decimal are
// minimax fits of the relative error, over the range that the code beside them selects.
#include "passes/arithmetic/Functions.h"

#include <cmath>
#include <numbers>

namespace weft::arithmetic {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// The first 12 bits of log2(e), and the rest.
constexpr double log2eHead = 0x1.714p0, log2eTail = log2e - log2eHead;

/// A number as an exact head and a small tail: together more precise than one f32.
struct Extended {
  Lanes head, tail;
};

Lanes exp2(Lanes x) { return apply<math::Exp2Op>(x); }
Lanes exp2(Extended x) { return exp2(x.head) * exp2(x.tail); }
/// May give 0 in place of a subnormal, which saves a GPU three instructions.
Lanes flushingExp2(Lanes x) {
  return {x.at(), math::Exp2Op::create(x.at(), x.value(), arith::FastMathFlags::afn)};
}
Lanes log2(Lanes x) { return apply<math::Log2Op>(x); }

/// x * log2(e). Rounding this to one f32 would cost the exponential about |x| ulp.
Extended toBaseTwo(Lanes x) {
  Lanes finite = clamp(x, -200, 200);
  Lanes head = leadingBits(finite, 12);
  return {head * log2eHead, (finite - head) * log2e + head * log2eTail};
}

/// exp(x) / 2, without overflowing on the way.
Lanes halfExp(Lanes x) {
  Extended power = toBaseTwo(x);
  return exp2(Extended{power.head - 1, power.tail});
}

/// exp(x) - 1, given that `power`, which near 0 has too few bits.
Lanes lessOne(Lanes x, Lanes power) {
  return select(abs(x) < 1, x * polynomial(x, inverseFactorials(1, 1, 11)), power - 1);
}

/// atanh(s) / s - 1, for |s| <= 1/3.
Lanes atanhExcess(Lanes s) {
  Lanes square = s * s;
  return square * polynomial(square, {1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13});
}

/// The logarithm of `x`, which is `1 + offset`. Near 1 the hardware's has only a small absolute
/// error, so there it is 2 atanh(s), written with 2s = offset - s * offset.
Lanes logarithm(Lanes x, Lanes offset) {
  Lanes s = roughQuotient(offset, offset + 2);
  Lanes nearOne = offset - s * (offset - 2 * atanhExcess(s));
  return select((x >= 0.5) & (x <= 2), nearOne, log2(x) * ln2);
}

/// log2(x) with a head of 12 bits, for positive and finite x.
Extended preciseLog2(Lanes x) {
  Lanes isSubnormal = x < 0x1p-126;
  Lanes bits = bitsOf(select(isSubnormal, x * 0x1p24, x));
  // x = 2^scale * (1 + offset), with 1 + offset between sqrt(1/2) and sqrt(2).
  Lanes scale = shiftInSign(bits - std::bit_cast<int32_t>(std::sqrt(0.5F)), 23);
  Lanes offset = fromBits(bits - (scale << 23)) - 1;
  Lanes whole = toF32<arith::SIToFPOp>(select(isSubnormal, scale - 24, scale));

  // log(1 + offset) = 2 atanh(s), with s = offset / (offset + 2).
  Lanes sHead = leadingBits(roughQuotient(offset, offset + 2), 12),
        offsetHead = leadingBits(offset, 12);
  Lanes residue = offset - 2 * sHead - sHead * offsetHead - sHead * (offset - offsetHead);
  Lanes sTail = roughQuotient(residue, offset + 2), s = sHead + sTail;
  Lanes large = sHead * (2 * log2eHead);
  Lanes small = sHead * (2 * log2eTail) + (sTail + s * atanhExcess(s)) * (2 * log2e);

  Lanes head = leadingBits(whole + large + small, 12);
  return {head, whole - head + large + small};
}

Lanes isWhole(Lanes x) { return apply<math::TruncOp>(x) == x; }

/// log(x + root), where the root is near x, and `excess` is the sum less 1 unless x is large.
Lanes inverseHyperbolic(Lanes x, Lanes excess) {
  Lanes isLarge = x > 0x1p13;
  return log1p(select(isLarge, x - 1, excess)) + select(isLarge, ln2, 0.0);
}

} // namespace

Lanes exp(Lanes x) { return exp2(toBaseTwo(x)); }

Lanes accurateExp(Lanes x) {
  // exp(x) = 2^whole * exp(rest). The head of log(2) is short, so that its multiples are exact.
  constexpr double ln2Head = 0x1.62ep-1;
  Lanes finite = clamp(x, -110, 90), whole = apply<math::RoundEvenOp>(finite * log2e);
  Lanes rest = finite - whole * ln2Head - whole * (ln2 - ln2Head);
  Lanes near = 1 + (rest + rest * rest * polynomial(rest, inverseFactorials(2, 1, 7)));
  // In two factors, since 2^whole need not be a normal f32.
  Lanes exponent = toInteger<arith::FPToSIOp>(select(isNan(x), 0, whole));
  Lanes half = shiftInSign(exponent, 1);
  return near * fromBits((half + 127) << 23) * fromBits((exponent - half + 127) << 23);
}

Lanes expm1(Lanes x) { return lessOne(x, exp(x)); }

Lanes accurateExpm1(Lanes x) { return lessOne(x, accurateExp(x)); }

Lanes log(Lanes x) { return logarithm(x, x - 1); }

Lanes log1p(Lanes x) { return logarithm(x + 1, x); }

Lanes pow(Lanes x, Lanes y) {
  Lanes size = abs(x), isRegular = (size > 0) & (size < INFINITY);
  Extended log = preciseLog2(size);
  Lanes finite = clamp(y, -0x1p64, 0x1p64), head = leadingBits(finite, 12);
  Lanes tail = clamp((finite - head) * log.head + finite * log.tail, -1, 1);
  Lanes power = exp2(
      Extended{select(isRegular, head * log.head, y * log2(size)), select(isRegular, tail, 0)});

  // Whole powers of whole numbers are whole: 10^2 must not truncate to 99.
  power = select(isWhole(x) & isWhole(y) & (y > 0), apply<math::RoundEvenOp>(power), power);
  Lanes isOdd = isWhole(y) ^ isWhole(y * 0.5);
  power = select(isOdd & (abs(y) >= 1), copySign(power, x), power);
  power = select(isWhole(y), power, select(isRegular & (x < 0), NAN, power));
  return select((y == 0) | (x == 1), 1, power);
}

Lanes sinh(Lanes x) {
  Lanes half = halfExp(abs(x));
  Lanes nearZero = x * polynomial(x * x, inverseFactorials(1, 2, 11));
  return select(abs(x) < 1, nearZero, copySign(half - roughQuotient(0.25, half), x));
}

Lanes cosh(Lanes x) {
  Lanes half = halfExp(abs(x));
  return half + roughQuotient(0.25, half);
}

Lanes tanh(Lanes x) {
  Lanes square = x * x;
  Lanes nearZero =
      x * polynomial(square, {1, -0.333329469, 0.133207247, -0.052671805, 0.0164375659});
  return select(square < 0.55 * 0.55, nearZero,
                roughQuotient(-2, flushingExp2(x * (2 * log2e)) + 1) + 1);
}

Lanes onePlusTanh(Lanes x) { return roughQuotient(2, flushingExp2(x * (-2 * log2e)) + 1); }

Lanes asinh(Lanes x) {
  Lanes size = abs(x), square = x * x;
  return copySign(inverseHyperbolic(size, size + square / (sqrt(square + 1) + 1)), x);
}

Lanes acosh(Lanes x) {
  return select(x >= 1, inverseHyperbolic(x, x - 1 + sqrt((x - 1) * (x + 1))), NAN);
}

Lanes atanh(Lanes x) {
  Lanes size = abs(x);
  return copySign(0.5 * log1p(2 * size / (1 - size)), x);
}

Lanes erf(Lanes x) {
  // The fit ends at 3.92, where erf rounds to 1. It then passes 1, so the tails are exact.
  Lanes near = clamp(x, -4.2, 4.2), square = near * near;
  Lanes above = polynomial(square, {1.12837911, 0.190407053, 0.052748803, 0.00376564288,
                                    0.000284883427, 2.05008428e-06});
  Lanes below =
      polynomial(square, {1, 0.502076626, 0.11410936, 0.0149692688, 0.00116254203, 3.8091719e-05});
  return clamp(roughQuotient(near * above, below), -1, 1);
}

Lanes erfc(Lanes x) {
  Lanes size = min(abs(x), 10.5), head = leadingBits(size, 12);
  // erfc(x) exp(x^2) is fitted up to 10.1, where erfc underflows.
  Lanes above = polynomial(size, {1, 1.23842871, 0.731623411, 0.229228035, 0.0327984728});
  Lanes below =
      polynomial(size, {1, 2.36680841, 2.40227151, 1.32540464, 0.406322509, 0.0581330806});
  Extended power = toBaseTwo(-(head * head));
  power.tail = power.tail - (size - head) * (size + head) * log2e;
  Lanes right = exp2(power) * roughQuotient(above, below);
  return select(x < 0, 2 - right, right);
}

Lanes fastExp(Lanes x) { return exp2(x * log2e); }

Lanes flushingExp(Lanes x) { return flushingExp2(x * log2e); }

Lanes fastErfc(Lanes x) {
  // Fitted up to 10.1, where erfc underflows.
  Lanes size = min(abs(x), 11);
  Lanes right = flushingExp2(polynomial(size, {-0.998236341, 0.0164979468, -1.44332142})) *
                roughQuotient(size + 2.71880791, (size + 2.04157333) * size + 1.36143559);
  return select(x < 0, 2 - right, right);
}

} // namespace weft::arithmetic
