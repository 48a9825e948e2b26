#include "ir/graph/IndexSpace.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

namespace weft::graph {

using llvm::divideFloorSigned;

int64_t IndexExpr::coefficient(Var var) const {
  auto term = terms.find(var);
  return term == terms.end() ? 0 : term->second;
}

IndexExpr IndexExpr::operator+(const IndexExpr &other) const {
  IndexExpr sum{constant + other.constant, terms};
  for (auto [var, coefficient] : other.terms)
    if ((sum.terms[var] += coefficient) == 0)
      sum.terms.erase(var);
  return sum;
}

IndexExpr IndexExpr::operator*(int64_t factor) const {
  if (factor == 0)
    return {};
  IndexExpr scaled{constant * factor, terms};
  for (auto &term : scaled.terms)
    term.second *= factor;
  return scaled;
}

IndexExpr dot(const Index &index, ArrayRef<int64_t> strides) {
  IndexExpr sum;
  for (auto [position, stride] : llvm::zip_equal(index, strides))
    sum = sum + position * stride;
  return sum;
}

IndexExpr IndexSpace::add(Variable::Kind kind, int64_t extent) {
  if (extent == 1)
    return {};
  variables.push_back({kind, extent});
  return IndexExpr::of(variables.size() - 1);
}

Index IndexSpace::add(Variable::Kind kind, ArrayRef<int64_t> extents) {
  Index index;
  for (int64_t extent : extents)
    index.push_back(add(kind, extent));
  return index;
}

SmallVector<Var> IndexSpace::variablesOf(Variable::Kind kind) const {
  return llvm::filter_to_vector(llvm::seq<Var>(variables.size()),
                                [&](Var var) { return variables[var].kind == kind; });
}

Index IndexSpace::apply(AffineMap map, const Index &dims, const Index &symbols) {
  Index index;
  for (AffineExpr result : map.getResults())
    index.push_back(asCoordinate(evaluate(result, dims, symbols)));
  return index;
}

/// Each reshape in a chain multiplies the coefficients, though the terms nearly cancel. Before they
/// can overflow, a variable stands for the whole coordinate, whose true value always fits.
IndexExpr IndexSpace::asCoordinate(const IndexExpr &expr) {
  return isLinear(expr) || fits32Bits(expr) ? expr : addQuotient(expr, 1, INT32_MAX);
}

IndexExpr IndexSpace::evaluate(AffineExpr expr, const Index &dims, const Index &symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {constant.getValue()};
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  IndexExpr lhs = evaluate(binary.getLHS(), dims, symbols);
  IndexExpr rhs = evaluate(binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs.constant;
  case AffineExprKind::Mod:
    return lhs + divide(lhs, rhs.constant) * -rhs.constant;
  case AffineExprKind::CeilDiv:
    return divide(lhs + IndexExpr{rhs.constant - 1}, rhs.constant);
  default:
    return divide(lhs, rhs.constant);
  }
}

Index IndexSpace::delinearize(const IndexExpr &linear, ArrayRef<int64_t> shape) {
  Index index;
  IndexExpr outer;
  for (auto [size, stride] : llvm::zip(shape, computeSuffixProduct(shape))) {
    IndexExpr quotient = size == 1 ? outer : divide(linear, stride);
    index.push_back(asCoordinate(quotient + outer * -size));
    outer = quotient;
  }
  return index;
}

IndexExpr IndexSpace::linearize(const Index &index, ArrayRef<int64_t> shape) {
  return dot(index, computeSuffixProduct(shape));
}

std::pair<int64_t, int64_t> IndexSpace::range(const IndexExpr &expr) const {
  int64_t least = expr.constant, greatest = expr.constant;
  for (auto [var, coefficient] : expr.terms)
    (coefficient < 0 ? least : greatest) += coefficient * (variables[var].extent - 1);
  return {least, greatest};
}

bool IndexSpace::fits32Bits(const IndexExpr &expr) const {
  auto [least, greatest] = range(expr);
  return llvm::isInt<32>(least) && llvm::isInt<32>(greatest);
}

/// Kernels divide in 32 bits. Simplifying may scale or shift a numerator past that, whereas a
/// position in a reshaped tensor always fits, however far its terms reach.
IndexExpr IndexSpace::divide(const IndexExpr &position, int64_t divisor) {
  if (divisor == 1)
    return position;
  IndexExpr simple = simplifyQuotient(position, divisor);
  auto fits = [&](Var var) { return fits32Bits(variables[var].numerator); };
  // The exception is a reshape of a sliding window, whose positions are linear.
  int64_t greatest = range(position).second;
  if (llvm::all_of(llvm::make_first_range(simple.terms), fits) ||
      (isLinear(position) && greatest > INT32_MAX))
    return simple;
  return addQuotient(position, divisor, std::min<int64_t>(greatest, INT32_MAX) / divisor + 1);
}

IndexExpr IndexSpace::simplifyQuotient(const IndexExpr &numerator, int64_t divisor) {
  if (divisor == 1)
    return numerator;
  // (x + y / a) / b  ->  (a * x + y) / (a * b)
  for (auto [var, coefficient] : numerator.terms) {
    const Variable &inner = variables[var];
    if (inner.kind != Variable::Quotient || coefficient != 1 || !fits32Bits(inner.numerator))
      continue;
    auto [least, greatest] = range(numerator);
    if (std::max({-least, greatest, divisor}) < INT64_MAX / 4 / inner.divisor)
      return simplifyQuotient((numerator + IndexExpr::of(var) * -1) * inner.divisor +
                                  inner.numerator,
                              inner.divisor * divisor);
  }

  IndexExpr whole, rest{numerator.constant};
  for (auto [var, coefficient] : numerator.terms) {
    if (coefficient % divisor == 0)
      whole.terms[var] = coefficient / divisor;
    else
      rest.terms[var] = coefficient;
  }
  whole.constant = divideFloorSigned(range(rest).first, divisor);
  rest.constant -= whole.constant * divisor;
  int64_t extent = range(rest).second / divisor + 1;
  if (extent == 1)
    return whole;
  if (std::optional<IndexExpr> reduced = cancelCommonFactor(rest, divisor))
    return whole + *reduced;
  return whole + addQuotient(rest, divisor, extent);
}

IndexExpr IndexSpace::addQuotient(const IndexExpr &numerator, int64_t divisor, int64_t extent) {
  auto known = llvm::find_if(variables, [&](const Variable &variable) {
    return variable.divisor == divisor && variable.numerator == numerator;
  });
  Var quotient = known - variables.begin();
  if (known == variables.end())
    variables.push_back({Variable::Quotient, extent, numerator, divisor});
  return IndexExpr::of(quotient);
}

/// (g * x + y) / (g * c)  ->  (x + y / g) / c, where y is too narrow for y / g to vary.
std::optional<IndexExpr> IndexSpace::cancelCommonFactor(const IndexExpr &numerator,
                                                        int64_t divisor) {
  SmallVector<std::pair<Var, int64_t>> terms(numerator.terms.begin(), numerator.terms.end());
  llvm::sort(terms, [](auto a, auto b) {
    return std::pair(std::abs(a.second), a.first) > std::pair(std::abs(b.second), b.first);
  });
  IndexExpr coarse, fine = numerator;
  int64_t factor = divisor;
  for (auto [var, coefficient] : terms) {
    factor = std::gcd(factor, coefficient);
    if (factor == 1)
      break;
    coarse.terms[var] = coefficient;
    fine.terms.erase(var);
    auto [least, greatest] = range(fine);
    coarse.constant = divideFloorSigned(least, factor);
    if (coarse.constant != divideFloorSigned(greatest, factor))
      continue;
    for (auto &term : coarse.terms)
      term.second /= factor;
    return simplifyQuotient(coarse, divisor / factor);
  }
  return std::nullopt;
}

bool IndexSpace::isLinear(const IndexExpr &expr) const {
  return llvm::all_of(expr.terms, [&](auto term) { return variables[term.first].isLoop(); });
}

bool IndexSpace::isLinear(const Index &index) const {
  return llvm::all_of(index, [&](const IndexExpr &expr) { return isLinear(expr); });
}

bool IndexSpace::isInjective(const IndexExpr &expr) const {
  // As in a mixed-radix number, each stride must clear all that the smaller ones reach.
  std::multimap<int64_t, Var> digits;
  for (auto [loop, stride] : expr.terms)
    digits.emplace(std::abs(stride), loop);
  int64_t reach = 0;
  for (auto [stride, loop] : digits) {
    if (stride <= reach)
      return false;
    reach += stride * (variables[loop].extent - 1);
  }
  return isLinear(expr);
}

std::set<Var> IndexSpace::variablesIn(const IndexExpr &expr) const {
  // Nested quotients share their terms, so each is visited once.
  std::set<Var> found;
  for (SmallVector<const IndexExpr *> pending{&expr}; !pending.empty();)
    for (Var var : llvm::make_first_range(pending.pop_back_val()->terms))
      if (found.insert(var).second)
        pending.push_back(&variables[var].numerator);
  return found;
}

std::optional<Split> IndexSpace::findSplit(const IndexExpr &expr) const {
  for (Var var : variablesIn(expr)) {
    const Variable &quotient = variables[var];
    for (auto [loop, coefficient] : quotient.numerator.terms) {
      int64_t inner = quotient.divisor / std::gcd(quotient.divisor, coefficient);
      int64_t extent = variables[loop].extent;
      if (variables[loop].isLoop() && inner > 1 && inner < extent && extent % inner == 0)
        return Split{loop, inner};
    }
  }
  return std::nullopt;
}

void IndexSpace::split(Split split, ArrayRef<IndexExpr *> kept) {
  variables[split.loop].extent /= split.inner;
  IndexExpr inner = add(variables[split.loop].kind, split.inner);
  IndexExpr change = IndexExpr::of(split.loop) * (split.inner - 1) + inner;
  for (IndexExpr *expr : kept)
    *expr = *expr + change * expr->coefficient(split.loop);
}

} // namespace weft::graph
