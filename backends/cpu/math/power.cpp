// Powers.
#include "backends/cpu/math/functions.hpp"

namespace sinter::cpu::math {
namespace {

// e^(y log x). The exponential magnifies the error of its argument, which therefore needs extra bits.
Value positive_pow(Value x, Value y) {
  if (x.is_double()) return precise_exp(precise_log(x) * y);
  return narrowing_exp(widening_log(x) * cast(y, DType::float64));
}

}  // namespace

Value rsqrt(Value x) { return 1 / sqrt(x); }

Value pow(Value x, Value y) {
  const Value base = abs(x);
  const Value magnitude = select((base == 1) | (y == 0), 1, positive_pow(base, y));

  const Value half = y * 0.5;
  const Value if_integer = select(round(half) == half, magnitude, copysign(magnitude, x));
  const Value if_fraction = select((x < 0) & (x > -infinity), not_a_number, magnitude);
  return select(round(y) == y, if_integer, if_fraction);
}

}  // namespace sinter::cpu::math
