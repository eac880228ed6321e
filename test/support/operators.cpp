// The reference evaluator's elementwise operators: what PyTorch takes, gives and computes for each.
#include "test/support/expr.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace test {
namespace {

enum class Rule : std::uint8_t {
  keeps,      // any dtype, giving the promoted one
  numeric,    // the same but for bool
  bits,       // the same but for floats
  integer,    // the same but for bool and floats
  to_float,   // integers and bool become float32
  floating,   // only floats
  compare,    // rounds to the promoted dtype, giving bool
  predicate,  // any dtype, giving bool
  logical,    // each operand becomes bool
};

// How to bound the result when an operand is a range.
enum class Curve : std::uint8_t {
  monotone,  // in each operand, on each side of zero
  extreme,   // the same, and of two zeros it may give either
  gentle,    // its second derivative is at most 1
  erratic,
};

struct Operator {
  std::string_view name;
  std::size_t arity;
  Rule rule;
  sn::Tensor (*call)(const sn::Tensor&, const sn::Tensor&);
  // `t` is the dtype that it computes in.
  Real (*value)(Real a, Real b, DType t);
  Curve curve = Curve::monotone;
  int ulps = 0;
  // For a function that is composed from others and cancels: its absolute error, in epsilons.
  Real (*slack)(Real a) = nullptr;
};

std::uint64_t bits(Real x) { return static_cast<std::int64_t>(x); }
Real from_bits(std::uint64_t x) { return static_cast<std::int64_t>(x); }

// In double, since rounding a long double again is not rounding once.
template <class Arithmetic>
Real basic(Real a, Real b, DType t, Arithmetic arithmetic) {
  if (is_float(t)) return arithmetic(static_cast<double>(a), static_cast<double>(b));
  return from_bits(arithmetic(bits(a), bits(b)));
}

Real divide(Real a, Real b, DType t) { return basic(a, b, t, std::divides()); }

Real floor_remainder(Real a, Real b, DType t) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? basic(rest, b, t, std::plus()) : rest;
}

Real trunc_divide(Real a, Real b, DType t) {
  if (is_float(t)) return std::trunc(fit(divide(a, b, t), t));
  if (b == 0) throw std::domain_error("the test divides an integer by zero");
  if (b == -1) return from_bits(-bits(a));
  const std::int64_t quotient = static_cast<std::int64_t>(a) / static_cast<std::int64_t>(b);
  return quotient;
}

// As Python does it: from the remainder, so that the two agree.
Real floor_divide(Real a, Real b, DType t) {
  const Real rest = std::fmod(a, b);
  const int borrow = rest != 0 && (rest < 0) != (b < 0);
  if (!is_float(t)) return trunc_divide(a, b, t) - borrow;
  if (b == 0) return a / b;
  const Real multiple = fit(basic(a, rest, t, std::minus()), t);
  const Real quotient = fit(basic(fit(divide(multiple, b, t), t), borrow, t, std::minus()), t);
  if (quotient == 0) return std::copysign(Real{0}, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5);
}

Real power(Real a, Real b, DType t) {
  // glibc's long double pow takes -inf to the power of -2^63 for inf.
  if (std::isinf(a)) return std::pow(static_cast<double>(a), static_cast<double>(b));
  if (is_float(t)) return std::pow(a, b);
  if (b < 0 && std::abs(a) != 1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t square = bits(a), rest = bits(b); rest != 0; rest /= 2, square *= square)
    if (rest % 2 == 1) result *= square;
  return from_bits(result);
}

bool shifts_out(Real count, DType t) { return count < 0 || count >= 8 * format_of(t).bytes; }
Real shift_left(Real a, Real b, DType t) { return shifts_out(b, t) ? 0 : from_bits(bits(a) << bits(b)); }
Real shift_right(Real a, Real b, DType t) {
  return static_cast<std::int64_t>(a) >> (shifts_out(b, t) ? 63 : bits(b));
}

Real negate(Real a, DType t) { return is_float(t) ? -a : from_bits(-bits(a)); }
Real larger(Real a, Real b) { return std::isnan(b) || b > a ? b : a; }
Real logistic(Real a) { return 1 / (1 + std::exp(-a)); }
Real log_add_exp(Real a, Real b) {
  return std::isinf(a) && a == b ? a : larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}
Real gelu_tanh(Real a) {
  return a / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) * (a + 0.044715L * a * a * a)));
}
Real gelu_slack(Real a) { return 4 * std::min<Real>(std::abs(a), 8); }

#define BOTH(call, value)                                                         \
  [](const sn::Tensor& a, [[maybe_unused]] const sn::Tensor& b) { return call; }, \
      [](Real a, [[maybe_unused]] Real b, [[maybe_unused]] DType t) -> Real { return value; }
#define UNARY(name, rule, value) #name, 1, Rule::rule, BOTH(sn::name(a), value)
#define BINARY(name, rule, value) #name, 2, Rule::rule, BOTH(sn::name(a, b), value)
#define INFIX(symbol, rule, value) #symbol, 2, Rule::rule, BOTH(a symbol b, value)
#define MATH(name, curve) UNARY(name, to_float, std::name(a)), Curve::curve, 4

const std::vector<Operator> operators{
    {"negative", 1, Rule::numeric, BOTH(-a, negate(a, t))},
    {INFIX(+, keeps, basic(a, b, t, std::plus()))},
    {INFIX(-, numeric, basic(a, b, t, std::minus()))},
    {INFIX(*, keeps, basic(a, b, t, std::multiplies()))},
    {INFIX(/, to_float, divide(a, b, t))},
    {INFIX(%, numeric, floor_remainder(a, b, t)), Curve::erratic},
    {BINARY(remainder, numeric, floor_remainder(a, b, t)), Curve::erratic},
    {BINARY(floor_divide, numeric, floor_divide(a, b, t)), Curve::erratic},
    {BINARY(trunc_divide, numeric, trunc_divide(a, b, t))},
    {BINARY(fmod, numeric, std::fmod(a, b)), Curve::erratic},
    {BINARY(pow, numeric, power(a, b, t)), Curve::erratic, 4},
    {INFIX(==, compare, a == b), Curve::erratic},
    {INFIX(!=, compare, a != b), Curve::erratic},
    {INFIX(<, compare, a < b)},
    {INFIX(<=, compare, a <= b)},
    {INFIX(>, compare, a > b)},
    {INFIX(>=, compare, a >= b)},
    {UNARY(logical_not, logical, a == 0)},
    {BINARY(logical_and, logical, a + b == 2)},
    {BINARY(logical_or, logical, a + b > 0)},
    {BINARY(logical_xor, logical, a + b == 1)},
    {"!", 1, Rule::logical, BOTH(!a, a == 0)},
    {INFIX(&&, logical, a + b == 2)},
    {INFIX(||, logical, a + b > 0)},
    {"~", 1, Rule::bits, BOTH(~a, t == bool_ ? 1 - a : -1 - a)},
    {INFIX(&, bits, from_bits(bits(a) & bits(b)))},
    {INFIX(|, bits, from_bits(bits(a) | bits(b)))},
    {INFIX(^, bits, from_bits(bits(a) ^ bits(b)))},
    {INFIX(<<, integer, shift_left(a, b, t))},
    {INFIX(>>, integer, shift_right(a, b, t))},
    {UNARY(abs, numeric, std::signbit(a) ? negate(a, t) : a)},
    {UNARY(sign, keeps, (a > 0) - (a < 0))},
    {UNARY(signbit, predicate, std::signbit(a))},
    {BINARY(copysign, to_float, std::copysign(a, b))},
    {BINARY(minimum, keeps, -larger(-a, -b)), Curve::extreme},
    {BINARY(maximum, keeps, larger(a, b)), Curve::extreme},
    {UNARY(floor, numeric, std::floor(a))},
    {UNARY(ceil, numeric, std::ceil(a))},
    {UNARY(round, numeric, std::rint(a))},
    {UNARY(trunc, numeric, std::trunc(a))},
    {UNARY(sqrt, to_float, std::sqrt(static_cast<double>(a)))},
    {UNARY(rsqrt, to_float, 1 / std::sqrt(a)), Curve::monotone, 4},
    {MATH(cbrt, monotone)},
    {MATH(exp, monotone)},
    {MATH(exp2, monotone)},
    {MATH(expm1, monotone)},
    {MATH(log, monotone)},
    {MATH(log2, monotone)},
    {MATH(log1p, monotone)},
    {MATH(sin, gentle)},
    {MATH(cos, gentle)},
    {MATH(tan, erratic)},
    {MATH(asin, monotone)},
    {MATH(acos, monotone)},
    {MATH(atan, monotone)},
    {MATH(sinh, monotone)},
    {MATH(cosh, monotone)},
    {MATH(tanh, monotone)},
    {MATH(erf, monotone)},
    {BINARY(atan2, to_float, std::atan2(a, b)), Curve::monotone, 4},
    {BINARY(logaddexp, floating, log_add_exp(a, b)), Curve::monotone, 4, [](Real) -> Real { return 4; }},
    {UNARY(isnan, predicate, std::isnan(a))},
    {UNARY(isinf, predicate, std::isinf(a))},
    {UNARY(isfinite, predicate, std::isfinite(a))},
    {UNARY(relu, numeric, larger(a, b)), Curve::extreme},
    {UNARY(sigmoid, to_float, logistic(a)), Curve::monotone, 8},
    {UNARY(silu, floating, logistic(a) * a), Curve::gentle, 8},
    {UNARY(softplus, floating, log_add_exp(a, 0)), Curve::monotone, 8},
    {UNARY(gelu, floating, a / 2 * (1 + std::erf(a / std::numbers::sqrt2_v<Real>))), Curve::gentle, 8,
     gelu_slack},
    {"gelu_tanh", 1, Rule::floating, BOTH(sn::gelu(a, {sn::Approximation::tanh}), gelu_tanh(a)),
     Curve::gentle, 8, gelu_slack},
};

const Operator& operator_named(std::string_view name) {
  return operators.at(std::ranges::find(operators, name, &Operator::name) - operators.begin());
}

// The dtype that the operands are converted to.
std::optional<DType> common_type(Rule rule, const Exprs& operands) {
  const DType dtype = result_type(operands);
  const auto only_if = [&](bool allowed) { return allowed ? std::optional(dtype) : std::nullopt; };
  switch (rule) {
    case Rule::numeric: return only_if(dtype != bool_);
    case Rule::bits: return only_if(!is_float(dtype));
    case Rule::integer: return only_if(dtype != bool_ && !is_float(dtype));
    case Rule::floating: return only_if(is_float(dtype));
    case Rule::to_float: return is_float(dtype) ? dtype : float32;
    case Rule::logical: return bool_;
    default: return dtype;
  }
}

// The points of a range at which a monotone operator has its extremes.
std::vector<Real> corners(const Range& range) {
  std::vector<Real> points{range.low, range.high};
  for (const Real zero : {-0.0L, 0.0L})
    if (range.contains(zero)) points.push_back(zero);
  return points;
}

Range at_point(const Operator& op, Real a, Real b, DType t) {
  const Range value = Range::exactly(op.value(a, b, t));
  if (!is_float(t)) return Range::exactly(fit(value.low, t));
  // A computed NaN may have either sign.
  if ((op.name == "signbit" && std::isnan(a)) || (op.name == "copysign" && std::isnan(b)))
    return Range::anything();
  if (op.curve == Curve::extreme) return hull(value, Range::exactly(op.value(b, a, t)));
  if (op.ulps == 0) return value;

  const Format& format = format_of(t);
  // A composed function may lose what lies near the underflow threshold.
  const Real floor = format.smallest_normal * (op.ulps > 4 ? 1024 : op.ulps * format.epsilon);
  const Real slack = op.slack != nullptr ? op.slack(a) * format.epsilon : 0;
  return widen(value, op.ulps * format.epsilon, slack + (value.low == 0 ? 0 : floor));
}

Range over_ranges(const Operator& op, const Range& a, const Range& b, DType t) {
  if (a.is_anything() || b.is_anything()) return Range::anything();
  const bool exact = a.is_exact() && b.is_exact();
  const Real width = a.high - a.low;
  if (!exact && (op.curve == Curve::erratic || (op.curve == Curve::gentle && width > 1)))
    return Range::anything();

  Range result = at_point(op, a.low, b.low, t);
  result.rounded =
      a.rounded || b.rounded || (op.name == "*" && std::isinf(result.low) && std::isfinite(a.low * b.low));
  if (exact) return result;
  for (const Real x : corners(a))
    for (const Real y : corners(b)) result = hull(result, at_point(op, x, y, t));
  return op.curve == Curve::gentle ? widen(result, 0, width * width) : result;
}

}  // namespace

std::vector<std::string_view> operator_names(std::size_t arity) {
  std::vector<std::string_view> names;
  for (const Operator& op : operators)
    if (op.arity == arity) names.push_back(op.name);
  return names;
}

bool accepts(std::string_view name, const Exprs& operands) {
  return common_type(operator_named(name).rule, operands).has_value();
}

Expr map(std::string_view name, const Exprs& operands) {
  const Operator& op = operator_named(name);
  const DType common = common_type(op.rule, operands).value();
  const bool gives_bool = op.rule == Rule::compare || op.rule == Rule::predicate;
  const DType dtype = gives_bool ? bool_ : common;
  const Ints shape = broadcast(operands.front().shape(), operands.back().shape()).value();

  const auto operand = [&](const Expr& x) {
    return as_operand(op.rule == Rule::compare ? astype(x, common) : x, common, shape);
  };
  std::vector<Range> elements = operand(operands[0]);
  const std::vector<Range> second =
      op.arity == 2 ? operand(operands[1]) : std::vector<Range>(elements.size());
  for (std::size_t i = 0; i < elements.size(); ++i)
    elements[i] = fit(over_ranges(op, elements[i], second[i], computed_in(common)), computed_in(dtype));

  return {{shape, dtype, std::move(elements)},
          {std::string(name), operands,
           [&op](const Tensors& t, sn::Device) { return op.call(t.front(), t.back()); }}};
}

}  // namespace test
