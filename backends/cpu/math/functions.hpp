// The math functions. Each takes float32 or float64 with any lanes, and has C's special values.
#pragma once

#include "backends/cpu/math/twofold.hpp"
#include "backends/cpu/math/value.hpp"

namespace sinter::cpu::math {

// ln 2, in two parts. The first is so short that its product with any exponent is exact.
inline Twofold ln2_parts(Value like) {
  if (like.is_double()) return {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45};
  return {0x1.62e4p-1, 0x1.7f7d1cp-20};
}

// exponential.cpp
Value exp(Value x);
Value exp_of_nonpositive(Value x);
Value exp2(Value x);
Value exp2_of_nonpositive(Value x);
Value expm1(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value erf(Value x);
// These are close enough to be exact wherever the true result is a float. One is for float64, and the other
// gives the float32 exponential of a float64.
Value precise_exp(Twofold x);
Value narrowing_exp(Value x);

// logarithm.cpp
Value log(Value x);
Value log2(Value x);
Value log1p(Value x);
// To about 64 bits, of a float64.
Twofold precise_log(Value x);
// To about 36 bits, of a float32 and as a float64.
Value widening_log(Value x);

// trigonometric.cpp
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

// power.cpp
Value rsqrt(Value x);
Value pow(Value x, Value y);

// rounding.cpp
Value round(Value x);
Value floor(Value x);
Value ceil(Value x);
Value trunc(Value x);
Value fmod(Value x, Value y);

// narrow_floats.cpp: casts from and to float32.
Value to_bfloat16(Value x);
Value to_float16(Value x);
Value from_bfloat16(Value x);
Value from_float16(Value x);

}  // namespace sinter::cpu::math
