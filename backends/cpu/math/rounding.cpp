// Rounding to integers, and the remainder that a rounded quotient leaves.
#include "backends/cpu/math/functions.hpp"

#include <cmath>

namespace sinter::cpu::math {
namespace {

using ir::Op;

// a mod b, of magnitudes. The quotient must fit the mantissa, and without FMA half of it.
Value short_fmod(Value a, Value b) {
  const Value minus_quotient = -floor(a / b);
  const auto leftover = [&] {
    if (a.program().fma) return mad(minus_quotient, b, a);
    const Twofold parts = halves(b);
    return mad(minus_quotient, parts.low, mad(minus_quotient, parts.high, a));
  }();
  // The division may have rounded up to the next integer.
  return select(a < b, a, select(leftover < 0, leftover + b, leftover));
}

}  // namespace

Value round(Value x) {
  if (x.program().rounding) return apply(Op::round, {x});
  // From here on every float is an integer.
  const double whole = std::ldexp(1.0, x.format().mantissa_bits);
  const Value magnitude = abs(x);
  return select(magnitude < whole, copysign(magnitude + whole - whole, x), x);
}

Value floor(Value x) {
  if (x.program().rounding) return apply(Op::floor, {x});
  const Value nearest = round(x);
  return nearest - select(nearest > x, x.like(1), 0);
}

Value ceil(Value x) { return x.program().rounding ? apply(Op::ceil, {x}) : -floor(-x); }

Value trunc(Value x) { return x.program().rounding ? apply(Op::trunc, {x}) : copysign(floor(abs(x)), x); }

Value fmod(Value x, Value y) {
  const Value a = abs(x);
  const Value b = abs(y);
  const double half_reach = x.is_double() ? 0x1p26 : 0x1p12;
  const Value result = short_fmod(x.program().fma ? a : short_fmod(a, b * half_reach), b);
  const Value out_of_reach = (a > b * (half_reach * half_reach)) & (a < infinity) & (b > 0);
  return patch(copysign(result, x), out_of_reach, Op::rem, {x, y});
}

}  // namespace sinter::cpu::math
