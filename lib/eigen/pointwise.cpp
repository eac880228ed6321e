// Eigen's coefficient-wise functions. Operands have one dtype, so nothing is promoted.
#include "ir/dtype.hpp"
#include "ir/support.hpp"
#include "lib/eigen/translate.hpp"

#include <sinter/sinter.hpp>

#include <cmath>
#include <numbers>

namespace sinter::lib::eigen {
namespace {

// Past this the square of a number swallows 1, and may overflow.
constexpr double huge = 0x1p28;

Tensor quotient(const Tensor& a, const Tensor& b) {
  return ir::is_float(b.dtype()) ? a / b : trunc_divide(a, b);
}

// A compiler turns Eigen's division by a constant into a multiplication, which is ten times as fast. The half
// keeps the product further from any integer than rounding can move it.
Tensor quotient_by_number(const Tensor& a, const Tensor& b) {
  const DType exact = ir::bytes_of(a.dtype()) < 4 ? DType::float32 : DType::float64;
  const Tensor dividend = astype(a, exact);
  return astype((dividend + copysign(0.5, dividend)) * (1 / astype(b, exact)), a.dtype());
}

// Adding exactly a half would round the number just below a half up.
Tensor round_halves_away(const Tensor& x) {
  const double almost_half =
      x.dtype() == DType::float64 ? std::nextafter(0.5, 0.0) : std::nextafter(0.5F, 0.0F);
  return trunc(x + copysign(almost_half, x));
}

// Exact for powers of ten, whose floor programs take to count digits.
Tensor log10(const Tensor& x) {
  if (x.dtype() != DType::float64) return log(astype(x, DType::float64)) * std::numbers::log10e;
  // log10(2) in two parts. The first is so short that its product with an exponent is exact.
  constexpr double leading = 0x1.34413509f6p-2, trailing = 0x1.9fef311f12b36p-42;
  const Tensor exponent = round(log2(x));
  const Tensor part = floor(exponent * 0.5);
  const Tensor near_one = x * exp2(-part) * exp2(part - exponent);
  const Tensor result = exponent * leading + (exponent * trailing + log(near_one) * std::numbers::log10e);
  return where(isfinite(exponent), result, exponent);
}

// log(1 + excess), where that tends to log(2 * x). One logarithm serves both cases.
Tensor log_of_about_twice(const Tensor& x, const Tensor& excess) {
  const Tensor is_huge = x > huge;
  const Tensor logarithm = log1p(where(is_huge, x, excess));
  return where(is_huge, logarithm + std::numbers::ln2 - 1 / x, logarithm);
}

Tensor asinh(const Tensor& x) {
  const Tensor size = abs(x), square = x * x;
  return copysign(log_of_about_twice(size, size + square / (1 + sqrt(1 + square))), x);
}

Tensor acosh(const Tensor& x) { return log_of_about_twice(x, (x - 1) + sqrt(x - 1) * sqrt(x + 1)); }

Tensor atanh(const Tensor& x) { return copysign(0.5 * log1p(2 * (abs(x) / (1 - abs(x)))), x); }

Tensor unary(const Operation& operation, const Tensor& x) {
  switch (operation.op) {
    case Op::cast: return x;
    case Op::negate: return -x;
    case Op::abs: return abs(x);
    case Op::square: return x * x;
    case Op::cube: return x * x * x;
    case Op::inverse: return quotient(1, x);
    case Op::sign: return where(isnan(x), x, sign(x));
    case Op::round: return round_halves_away(x);
    case Op::rint: return round(x);
    case Op::floor: return floor(x);
    case Op::ceil: return ceil(x);
    case Op::sqrt: return sqrt(x);
    case Op::rsqrt: return rsqrt(x);
    case Op::exp: return exp(x);
    case Op::expm1: return expm1(x);
    case Op::log: return log(x);
    case Op::log1p: return log1p(x);
    case Op::log2: return log2(x);
    case Op::log10: return log10(x);
    case Op::sin: return sin(x);
    case Op::cos: return cos(x);
    case Op::tan: return tan(x);
    case Op::asin: return asin(x);
    case Op::acos: return acos(x);
    case Op::atan: return atan(x);
    case Op::sinh: return sinh(x);
    case Op::cosh: return cosh(x);
    case Op::tanh: return tanh(x);
    case Op::asinh: return asinh(x);
    case Op::acosh: return acosh(x);
    case Op::atanh: return atanh(x);
    case Op::erf: return erf(x);
    case Op::logistic: return sigmoid(x);
    case Op::isnan: return isnan(x);
    case Op::isinf: return isinf(x);
    case Op::isfinite: return isfinite(x);
    case Op::logical_not: return !x;
    case Op::shift_left: return x << operation.parameters[0];
    case Op::shift_right: return x >> operation.parameters[0];
    default: internal_error("not one of Eigen's unary operations");
  }
}

Tensor binary(Op op, const Tensor& a, const Tensor& b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return quotient(a, b);
    case Op::remainder: return fmod(a, b);
    case Op::divide_by_number: return quotient_by_number(a, b);
    case Op::remainder_by_number: return a - quotient_by_number(a, b) * b;
    case Op::pow: return pow(a, b);
    case Op::distance: return ir::is_float(a.dtype()) ? abs(a - b) : where(a > b, a - b, b - a);
    // Like std::min and std::max, these give the first operand if either is NaN.
    case Op::min: return where(b < a, b, a);
    case Op::max: return where(a < b, b, a);
    case Op::min_or_nan: return minimum(a, b);
    case Op::max_or_nan: return maximum(a, b);
    case Op::min_number: return where((b < a) | isnan(a), b, a);
    case Op::max_number: return where((a < b) | isnan(a), b, a);
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::greater: return a > b;
    case Op::greater_equal: return a >= b;
    case Op::unordered: return isnan(a) | isnan(b);
    case Op::logical_and: return a && b;
    case Op::logical_or: return a || b;
    case Op::logical_xor: return logical_xor(a, b);
    default: internal_error("not one of Eigen's binary operations");
  }
}

}  // namespace

Tensor pointwise(const Operation& operation, std::span<const Tensor> operands) {
  // Eigen computes each function of a narrow float in float32.
  std::vector<Tensor> x;
  for (const Tensor& operand : operands)
    x.push_back(ir::is_narrow_float(operand.dtype()) ? astype(operand, DType::float32) : operand);
  if (operation.op == Op::select) return where(x[0].dtype() == DType::bool_ ? x[0] : x[0] != 0, x[1], x[2]);
  return x.size() == 1 ? unary(operation, x[0]) : binary(operation.op, x[0], x[1]);
}

}  // namespace sinter::lib::eigen
