// Casts between float32 and the 16-bit floats, by integer arithmetic.
#include "backends/cpu/math/functions.hpp"

namespace sinter::cpu::math {
namespace {

constexpr int sign_bit = 0x8000;
constexpr int narrow_nan = 0x7fff;

// How a float16 differs from a float32.
constexpr int missing_bits = 13;
constexpr int bias_difference = (127 - 15) << 23;
constexpr double least_normal = 0x1p-14;

Value unpack(Value x) { return cast(bitcast(x, DType::uint16), DType::int32); }
Value pack(Value bits, DType dtype) { return bitcast(cast(bits, DType::int16), dtype); }

// Shifts right, rounding halves to even. A carry out of a mantissa rightly lands in the exponent.
Value round_off(Value bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Value is_nan(Value x) { return x != x; }

}  // namespace

Value from_bfloat16(Value x) { return from_bits(unpack(x) << 16); }

Value to_bfloat16(Value x) {
  return pack(select(is_nan(x), narrow_nan, round_off(to_bits(x), 16)), DType::bfloat16);
}

Value from_float16(Value x) {
  const Value bits = unpack(x);
  const Value magnitude = bits & ~sign_bit;
  const Value normal = (magnitude << missing_bits) + bias_difference;
  const Value denormal = to_bits(cast(magnitude, DType::float32) * 0x1p-24);
  const Value finite = select(magnitude < 0x400, denormal, normal);
  return from_bits(select(magnitude < 0x7c00, finite, normal + bias_difference) | ((bits & sign_bit) << 16));
}

Value to_float16(Value x) {
  const Value magnitude = at_most(abs(x), 0x1p16);
  const Value normal = round_off(to_bits(magnitude) - bias_difference, missing_bits);
  // The last place of 0.5 is that of a denormal float16, so that the addition does the rounding.
  const Value denormal = to_bits(magnitude + 0.5) & 0xffff;
  const Value bits = select(magnitude < least_normal, denormal, normal) | ((to_bits(x) >> 16) & sign_bit);
  return pack(select(is_nan(x), narrow_nan, bits), DType::float16);
}

}  // namespace sinter::cpu::math
