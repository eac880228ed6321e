#include "ir/float8.hpp"

#include <cmath>
#include <limits>

namespace sinter::ir {
namespace {

constexpr int sign_bit = 0x80;
constexpr int nan_code = 0x7f;

struct Format {
  int mantissa_bits;
  double least_normal;
  // Larger magnitudes get the code of this one. For e5m2 that is infinity's.
  double limit;
};

Format format_of(DType dtype) {
  return dtype == DType::float8_e4m3fn ? Format{3, 0x1p-6, 448} : Format{2, 0x1p-14, 0x1p16};
}

Expr bitcast(Expr x, DType to) { return apply(Op::bitcast, to, {x}); }
Expr operator<<(Expr x, int count) { return apply(Op::shl, x, x.integer(count)); }
Expr operator>>(Expr x, int count) { return apply(Op::shr, x, x.integer(count)); }

Expr from_half(Expr bits) { return cast(bitcast(bits, DType::float16), DType::float32); }

}  // namespace

// The magnitude is added to a float whose last place is that of its code. The addition then does the
// rounding, of subnormals too, and leaves the mantissa in the low bits, from where it carries into the
// exponent.
Expr encode_float8(Expr x, DType format) {
  const auto [mantissa_bits, least_normal, limit] = format_of(format);
  const bool is_double = x.dtype() == DType::float64;
  const int spare_bits = (is_double ? 52 : 23) - mantissa_bits;
  const Expr bits = bitcast(x, is_double ? DType::int64 : DType::int32);
  const auto pattern = [&](double value) {
    return static_cast<std::int64_t>(Scalar::of_float(x.dtype(), value).bits);
  };
  const Expr infinity = bits.integer(pattern(std::numeric_limits<double>::infinity()));

  const Expr magnitude = bits & bits.integer(highest(bits.dtype()));
  const Expr bounded = apply(Op::min, magnitude, bits.integer(pattern(limit)));
  const Expr exponent = apply(Op::max, bounded & infinity, bits.integer(pattern(least_normal)));
  // Its low byte changes the exponent's bias on the way. That is even, so ties are not disturbed.
  const std::int64_t lift =
      pattern(std::ldexp(1.0, spare_bits)) - pattern(1) + (-(pattern(least_normal) >> spare_bits) & 0xff);
  const Expr sum = bitcast(bounded, x.dtype()) + bitcast(exponent + bits.integer(lift), x.dtype());
  const Expr code = bitcast(sum, bits.dtype()) + (exponent >> spare_bits);
  const Expr sign = (bits >> (bits_of(bits.dtype()) - 8)) & bits.integer(sign_bit);
  return cast(select(infinity < magnitude, bits.integer(nan_code), code | sign), DType::uint8);
}

// By way of float16, whose subnormals are converted at full speed.
Expr decoded(Expr carried, DType dtype) {
  if (!is_float8(dtype)) return carried;
  const Expr code = cast(bitcast(carried, DType::int8), DType::int16);
  if (dtype == DType::float8_e5m2) return from_half(code << 8);

  // The exponent lacks its top bit. Only NaN, which is all ones, carries into that.
  const Expr top_bit = code.integer(0x4000);
  const Expr bits = (code << 7) & code.integer(~0x4000);
  const Expr small = from_half(bits | ((bits + code.integer(1 << 7)) & top_bit));
  return small * small.real(256);
}

}  // namespace sinter::ir
