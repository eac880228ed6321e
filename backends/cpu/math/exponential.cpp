// exp and what is built on it. With x = n ln 2 + r, e^x is 2^n times a polynomial in r.
#include "backends/cpu/math/coefficients.hpp"
#include "backends/cpu/math/functions.hpp"

#include <cmath>
#include <numbers>
#include <vector>

namespace sinter::cpu::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

struct Exponent {
  Value n;
  Value biased;  // a float whose low bits are n + bias
};

// The integer nearest to x log2(e).
Exponent exponent_of(Value x, int bias) {
  const double shifter = x.format().shifter + bias;
  const Value biased = mad(x, log2e, shifter);
  return {biased - shifter, biased};
}

// x - n ln 2
Value reduce(Value x, Value n) {
  const Value minus_n = -n;
  const Twofold parts = ln2_parts(x);
  return mad(minus_n, parts.low, mad(minus_n, parts.high, x));
}

// (e^r - 1 - r) / r^2
Value exp_tail(Value r) { return polynomial(r, fits::expm1_32, fits::expm1_64); }
Value reduced_expm1(Value r) { return mad(exp_tail(r), r * r, r); }

// e^r 2^exponent. The factor costs nothing, since it goes into the coefficients.
Value reduced_exp(Value r, int exponent = 0) {
  std::vector<double> coefficients{1};
  for (const double coefficient : r.is_double() ? std::span<const double>(fits::exp_64) : fits::exp_32)
    coefficients.push_back(coefficient);
  for (double& coefficient : coefficients) coefficient = std::ldexp(coefficient, exponent);
  return polynomial(r, coefficients);
}

// (2^r - 1) / r
Value exp2_slope(Value r) { return polynomial(r, fits::exp2m1_32, fits::exp2m1_64); }

// 2^n, where the low bits of `biased` are n + bias.
Value power_of_two(Value biased) { return from_bits(to_bits(biased) << biased.format().mantissa_bits); }

// x 2^n, where the low bits of `biased` are n + 2 bias. Two factors reach both denormals and infinity. At
// n = -2 bias both are zero, so that the e^-inf of a masked softmax makes no slow denormal on the way.
Value scale(Value x, Value biased) {
  const int mantissa_bits = x.format().mantissa_bits;
  const Value half = to_bits(biased) << (mantissa_bits - 1);
  const Value first = half & -(std::int64_t{1} << mantissa_bits);
  return x * from_bits(first) * from_bits(half + half - first);
}

// Keeps x, which is `unit` times an exponent, within the reach of `scale`.
Value clamp_for_scale(Value x, double unit) {
  const int bias = x.format().bias;
  return clamp(x, -2 * bias * unit, (bias + 3) * unit);
}

// e^x 2^extra, of a clamped x.
Value scaled_exp(Value x, int extra) {
  const auto [n, biased] = exponent_of(x, 2 * x.format().bias + extra);
  return scale(reduced_exp(reduce(x, n)), biased);
}

// e^|x| / 2, which is finite for longer than e^|x|.
Value half_exp(Value magnitude) {
  return scaled_exp(at_most(magnitude, (magnitude.format().bias + 3) * ln2), -1);
}

// Beyond this e^-x vanishes beside 1, in either width.
constexpr double saturation = 40;

// expm1(x) for |x| up to `saturation`, but for the sign of zero.
Value moderate_expm1(Value x) {
  const auto [n, biased] = exponent_of(x, x.format().bias);
  const Value power = power_of_two(biased);
  // The float32 nearest to ln 2 is off by only 0.03 ULP, so that one step is enough.
  const Value r = x.is_double() ? reduce(x, n) : mad(n, -ln2, x);
  return mad(power, reduced_expm1(r), power - 1);
}

}  // namespace

Value exp(Value x) { return scaled_exp(clamp_for_scale(x, ln2), 0); }

// With no overflow to reach, the first of the two factors can be a constant.
Value exp_of_nonpositive(Value x) {
  const int headroom = x.format().mantissa_bits + 3, bias = x.format().bias + headroom;
  const Value clamped = at_least(x, -bias * ln2);
  const auto [n, biased] = exponent_of(clamped, bias);
  return reduced_exp(reduce(clamped, n), -headroom) * power_of_two(biased);
}

Value exp2(Value x) {
  const Value clamped = clamp_for_scale(x, 1);
  const double shifter = x.format().shifter + 2 * x.format().bias;
  const Value biased = clamped + shifter;
  const Value fraction = clamped - (biased - shifter);
  return scale(mad(exp2_slope(fraction), fraction, 1), biased);
}

Value exp2_of_nonpositive(Value x) {
  const int headroom = x.format().mantissa_bits + 3, bias = x.format().bias + headroom;
  const Value clamped = at_least(x, -bias);
  const double shifter = x.format().shifter + bias;
  const Value biased = clamped + shifter;
  const Value fraction = clamped - (biased - shifter);
  const double factor = std::ldexp(1, -headroom);
  return mad(exp2_slope(fraction), fraction * factor, factor) * power_of_two(biased);
}

Value precise_exp(Twofold x) {
  const Value clamped = clamp_for_scale(x.high, ln2);
  const Value low = select(clamped == x.high, x.low, 0);
  const auto [n, biased] = exponent_of(clamped, 2 * clamped.format().bias);
  const Value minus_n = -n;
  const Twofold parts = ln2_parts(clamped);
  const Twofold r = ordered_sum(mad(minus_n, parts.high, clamped), mad(minus_n, parts.low, low));
  const Twofold head = ordered_sum(1, r.high);
  const Value tail = mad(exp_tail(r.high), r.high * r.high, mad(r.low, head.high, head.low));
  return scale(head.high + tail, biased);
}

Value narrowing_exp(Value x) {
  // Past the range of float32, and well within that of float64.
  const Value clamped = clamp(x, -128, 128);
  const auto [n, biased] = exponent_of(clamped, x.format().bias);
  const Value r = mad(n, -ln2, clamped);
  return cast(mad(polynomial(r, fits::expm1_32), r * r, r + 1) * power_of_two(biased), DType::float32);
}

Value expm1(Value x) {
  const int bias = x.format().bias;
  const Value clamped = clamp(x, -saturation, (bias + 1.25) * ln2);
  // Half of the result is computed, since 2^n overflows before the result does.
  const auto [n, biased] = exponent_of(clamped, bias - 1);
  const Value power = power_of_two(biased);
  const Value half = mad(power, reduced_expm1(reduce(clamped, n)), power - 0.5);
  return select(abs(x) < 0x1p-54, x, half + half);
}

Value sinh(Value x) {
  const Value magnitude = abs(x);
  const Value half = half_exp(magnitude);
  const Value near_zero = odd_polynomial(magnitude, fits::sinh_32, fits::sinh_64);
  return copysign(select(magnitude < 1, near_zero, half - 0.25 / half), x);
}

Value cosh(Value x) {
  const Value half = half_exp(abs(x));
  return half + 0.25 / half;
}

Value tanh(Value x) {
  const Value e = moderate_expm1(at_most(abs(x + x), saturation));
  return copysign(e / (e + 2), x);
}

// One formula serves the whole range, since log(erfc(x)) / x is smooth and need not be accurate where erfc
// is small.
Value erf(Value x) {
  const Value magnitude = at_most(abs(x), x.is_double() ? 6 : 4);
  const Value slope = polynomial(magnitude, fits::erf_32, fits::erf_64);
  const double shifter = x.format().shifter + x.format().bias;
  const Value biased = mad(slope, magnitude, shifter);
  const Value r = mad(slope, magnitude, shifter - biased), power = power_of_two(biased);
  const Value positive = mad(exp2_slope(r), -(r * power), 1 - power);
  return from_bits(to_bits(positive) | (to_bits(x) ^ to_bits(abs(x))));
}

}  // namespace sinter::cpu::math
