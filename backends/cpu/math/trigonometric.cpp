// The circular functions, by polynomials on an eighth of the circle, and their inverses.
#include "backends/cpu/math/coefficients.hpp"
#include "backends/cpu/math/functions.hpp"

#include <array>
#include <numbers>

namespace sinter::cpu::math {
namespace {

using ir::Op;
using std::numbers::pi;

// pi / 2 as sums of ever smaller terms. The short ones have 30 bits, for exact products without FMA.
constexpr std::array half_pi_32{0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr std::array half_pi_64{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
constexpr std::array half_pi_short{0x1.921fb548p0, -0x1.de973dc8p-31, -0x1.9d9cceb8p-62,
                                   -0x1.1fc8f8cbb5bf7p-93};

const std::array<double, 3>& half_pi_terms(Value x) { return x.is_double() ? half_pi_64 : half_pi_32; }

// x - n pi / 2. Near a multiple of pi / 2 most bits cancel, so no product may be rounded on its own.
Value subtract_quarter_turns(Value x, Value n) {
  if (x.program().fma) {
    for (const double term : half_pi_terms(x)) x = mad(n, -term, x);
    return x;
  }
  const Value wide_n = cast(n, DType::float64);
  const auto part = [&](int i) { return wide_n * -half_pi_short[i]; };
  const Value first = cast(x, DType::float64) + part(0);
  if (!x.is_double()) return cast(first + part(1) + part(2), DType::float32);
  const Twofold second = ordered_sum(first, part(1));
  const Twofold third = ordered_sum(second.high, part(2));
  return third.high + (second.low + third.low + part(3));
}

// An angle as n pi / 2 + r.
struct Reduced {
  Value quadrant;  // an integer whose low bits are those of n
  Value r;
  Value out_of_reach;
};

// A float32's n is a rounded guess, so r may pass pi / 4, and the fits go on only to 0.83. Without FMA it is
// rounded twice.
double reach_of_reduction(Value x) {
  if (x.is_double()) return x.program().fma ? 0x1p40 : 0x1p23;
  return x.program().fma ? 0x1p20 : 0x1p19;
}

Reduced reduce(Value magnitude) {
  const double shifter = magnitude.format().shifter;
  const Value shifted = mad(magnitude, 2 / pi, shifter);
  return {to_bits(shifted), subtract_quarter_turns(magnitude, shifted - shifter),
          (magnitude > reach_of_reduction(magnitude)) & (magnitude < infinity)};
}

// Moves one bit of an integer to the place of the sign.
Value bit_as_sign(Value bits, int bit) { return bits << (ir::bits_of(bits.type().dtype) - 1 - bit); }

// Negates x where the integer `sign` is negative.
Value flip_sign(Value x, Value sign) {
  return from_bits(to_bits(x) ^ (sign & ir::lowest(sign.type().dtype)));
}

Value is_even(Value integer) { return (integer & 1) == 0; }

// sin(quadrant pi / 2 + r), but for the sign that bit 1 of the quadrant gives.
Value half_wave(Value quadrant, Value r) {
  const Value square = r * r;
  const Value cosine = mad(polynomial(square, fits::cos_32, fits::cos_64), square, 1);
  return select(is_even(quadrant), odd_polynomial(r, fits::sin_32, fits::sin_64), cosine);
}

// asin(a) is s + tail up to a = 1/2. Beyond, it is pi / 2 - 2 (s + tail) with s = sqrt((1 - a) / 2).
struct Arcsine {
  Value beyond_half;
  Value s;
  Value tail;
};

Arcsine arcsine(Value a) {
  const Value beyond_half = a > 0.5;
  const Value square = select(beyond_half, mad(a, -0.5, 0.5), a * a);
  const Value s = select(beyond_half, sqrt(square), a);
  return {beyond_half, s, s * square * polynomial(square, fits::asin_32, fits::asin_64)};
}

// The angle in the first quadrant whose tangent is `ratio`, or its reciprocal where `steep`.
Value arctangent(Value ratio, Value steep) {
  const Value angle = odd_polynomial(ratio, fits::atan_32, fits::atan_64);
  return select(steep, pi / 2 - angle, angle);
}

}  // namespace

Value sin(Value x) {
  const auto [quadrant, r, out_of_reach] = reduce(abs(x));
  const Value result = flip_sign(half_wave(quadrant, r), bit_as_sign(quadrant, 1) ^ to_bits(x));
  return patch(result, out_of_reach, Op::sin, {x});
}

Value cos(Value x) {
  const auto [quadrant, r, out_of_reach] = reduce(abs(x));
  const Value next = quadrant + 1;
  return patch(flip_sign(half_wave(next, r), bit_as_sign(next, 1)), out_of_reach, Op::cos, {x});
}

Value tan(Value x) {
  const auto [quadrant, r, out_of_reach] = reduce(abs(x));
  const Value tangent = odd_polynomial(r, fits::tan_32, fits::tan_64);
  const Value result = flip_sign(select(is_even(quadrant), tangent, -1 / tangent), to_bits(x));
  return patch(result, out_of_reach, Op::tan, {x});
}

Value asin(Value x) {
  const auto [beyond_half, s, tail] = arcsine(abs(x));
  const auto& half_pi = half_pi_terms(x);
  return copysign(select(beyond_half, mad(s, -2, half_pi[0]) + mad(tail, -2, half_pi[1]), s + tail), x);
}

Value acos(Value x) {
  const auto [beyond_half, s, tail] = arcsine(abs(x));
  const Value angle = copysign(s + tail, x);
  return select(beyond_half, mad(angle, 2, select(x < 0, x.like(pi), 0)), pi / 2 - angle);
}

Value atan(Value x) {
  const Value magnitude = abs(x);
  const Value steep = magnitude > 1;
  return copysign(arctangent(select(steep, 1 / magnitude, magnitude), steep), x);
}

Value atan2(Value y, Value x) {
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value steep = rise > run;
  // Two zeros count as a ratio of 0, and two infinities as 1.
  const Value if_equal = select(run == 0, run, 1);
  const Value ratio = select(rise == run, if_equal, select(steep, run, rise) / select(steep, rise, run));
  const Value angle = arctangent(ratio, steep);
  return copysign(select(to_bits(x) < 0, pi - angle, angle), y);
}

}  // namespace sinter::cpu::math
