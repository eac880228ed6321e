// Logarithms. With x = 2^e (1 + f) and 1 + f within a factor of sqrt(2) of 1, log x = e ln 2 + log(1 + f).
#include "backends/cpu/math/coefficients.hpp"
#include "backends/cpu/math/functions.hpp"

#include <cmath>
#include <numbers>

namespace sinter::cpu::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

struct Decomposed {
  Value e;
  Value f;
};

// Of a positive, normal x.
Decomposed decompose_normal(Value x) {
  const Format format = x.format();
  const auto bits_of = [&](double value) { return ir::Scalar::of_float(x.type().dtype, value).bits; };
  const std::uint64_t least = bits_of(std::numbers::sqrt2 / 2);
  const std::uint64_t mantissa = (std::uint64_t{1} << format.mantissa_bits) - 1;

  const Value offset = to_bits(x) - least;
  const Value f = from_bits((offset & mantissa) + least) - 1;
  const Value e = offset >> format.mantissa_bits;
  if (!x.is_double()) return {cast(e, DType::float32), f};
  // AVX2 can neither convert an int64 nor shift it arithmetically, which the mask makes needless.
  constexpr int sign = 0x800;
  return {from_bits((e & 0xfff) ^ (bits_of(format.shifter) | sign)) - (format.shifter + sign), f};
}

Decomposed decompose(Value x) {
  const Format format = x.format();
  if (!x.is_double()) {
    // Converting a denormal's bits normalises it, with no multiplication. Its exponent field goes negative.
    const Value low = apply(ir::Op::min, {to_bits(x), 1 << format.mantissa_bits});
    const int surplus = (format.bias + format.mantissa_bits - 1) << format.mantissa_bits;
    return decompose_normal(from_bits(to_bits(x) - low + to_bits(cast(low, DType::float32)) - surplus));
  }
  const Value denormal = x < std::ldexp(1.0, 1 - format.bias);
  const auto [e, f] = decompose_normal(select(denormal, x * std::ldexp(1.0, format.mantissa_bits), x));
  return {e - select(denormal, x.like(format.mantissa_bits), 0), f};
}

// log(1 + f) - f
Value log_tail(Value f) {
  if (!f.is_double()) return f * f * polynomial(f, fits::log_32);
  // A polynomial in f would be three times as long. log(1 + f) = 2 atanh(s), and 2 s = f - s f.
  const Value s = f / (f + 2);
  const Value square = s * s;
  return s * mad(square + square, polynomial(square, fits::atanh_64), -f);
}

// `result` where x is positive and finite, and the logarithm of x in any base elsewhere.
Value with_special_values(Value x, Value result) {
  // Infinity and NaN alone are not far below any logarithm after this.
  const Value lowered =
      x - (x.is_double() ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max());
  const Value unless_negative = select(x == 0, -infinity, at_least(lowered, result));
  return from_bits(select(x < 0, -1, to_bits(unless_negative)));
}

}  // namespace

Value log(Value x) {
  const auto [e, f] = decompose(x);
  const Value fraction = x.is_double() ? f + log_tail(f) : mad(f * f, polynomial(f, fits::log_32), f);
  return with_special_values(x, mad(e, ln2, fraction));
}

Value log2(Value x) {
  const auto [e, f] = decompose(x);
  return with_special_values(x, e + mad(f, log2e, log_tail(f) * log2e));
}

Value log1p(Value x) {
  const Value sum = x + 1;
  const Value rounded_off = x - (sum - 1);
  const auto [e, f] = decompose_normal(sum);
  const Value result = mad(e, ln2, f + (log_tail(f) + rounded_off / sum));
  return select(sum == 1, x, with_special_values(sum, result));
}

Value widening_log(Value x) {
  const auto [e, f] = decompose(x);
  const Value wide_f = cast(f, DType::float64);
  const Value atanh = odd_polynomial(wide_f / (wide_f + 2), fits::atanh_32);
  return mad(cast(with_special_values(x, e), DType::float64), ln2, atanh + atanh);
}

Twofold precise_log(Value x) {
  const auto [e, f] = decompose(x);

  // log(1 + f) = 2 atanh(s), where s = f / (2 + f). What the rounded s leaves over is f - 2 s - s f.
  const Value reciprocal = 1 / (f + 2);
  const Value rounded = f * reciprocal;
  const Twofold product = full_product(rounded, f);
  const Twofold s{rounded, (mad(rounded, -2, f) - product.high - product.low) * reciprocal};

  // atanh(s) = s + s^3 (1/3 + s^2 P(s^2))
  const Twofold square = s * s;
  const Twofold series = ordered_sum(1.0 / 3, square.high * polynomial(square.high, fits::precise_atanh_64));
  constexpr double rest_of_third = 0x1p-54 / 3;
  const Twofold atanh = ordered_sum(s, s * square * Twofold{series.high, series.low + rest_of_third});

  const Twofold parts = ln2_parts(x);
  const Twofold sum =
      ordered_sum(Twofold{e * parts.high, e * parts.low}, Twofold{atanh.high * 2, atanh.low * 2});
  const Twofold result = ordered_sum(sum.high, sum.low);
  return {with_special_values(x, result.high), result.low};
}

}  // namespace sinter::cpu::math
