#include "ir/scalar.hpp"

#include "ir/float8.hpp"
#include "ir/float_mode.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace sinter::ir {
namespace {

static_assert(std::endian::native == std::endian::little);

// The layout of a float of 8 or 16 bits.
struct NarrowFormat {
  int bits;
  int mantissa_bits;
  int min_exponent;
  bool has_infinity = true;

  std::uint64_t sign() const { return std::uint64_t{1} << (bits - 1); }
  std::uint64_t nan() const { return sign() - 1; }
  // The code of infinity, or else of the largest number. Those above it are NaN.
  std::uint64_t top() const { return has_infinity ? nan() >> mantissa_bits << mantissa_bits : nan() - 1; }
};

NarrowFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::float8_e4m3fn: return {8, 3, -6, false};
    case DType::float8_e5m2: return {8, 2, -14};
    case DType::float16: return {16, 10, -14};
    default: return {16, 7, -126};
  }
}

// The volatile copies keep the compiler from moving the conversion out of the scope.
template <class To, class From>
To convert(From value) {
  const DefaultFloatMode mode;
  const volatile From before = value;
  const volatile auto after = static_cast<To>(before);
  return after;
}

double round_half_even(double value) { return value - std::remainder(value, 1.0); }

std::uint64_t encode(NarrowFormat format, double value) {
  if (std::isnan(value)) return format.nan();
  const std::uint64_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isinf(value)) return sign | format.top();
  const int exponent = std::max(std::ilogb(value), format.min_exponent);
  const double units = round_half_even(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
  // The implicit bit, and a mantissa that rounded up, both carry into the exponent.
  const auto magnitude =
      (static_cast<std::uint64_t>(exponent - format.min_exponent) << format.mantissa_bits) +
      static_cast<std::uint64_t>(units);
  return sign | std::min(magnitude, format.top());
}

double decode(NarrowFormat format, std::uint64_t bits) {
  const std::uint64_t magnitude = bits & ~format.sign();
  if (magnitude > format.top()) return std::numeric_limits<double>::quiet_NaN();
  const std::uint64_t steps = std::max<std::uint64_t>(magnitude >> format.mantissa_bits, 1) - 1;
  const double value = format.has_infinity && magnitude == format.top()
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(static_cast<double>(magnitude - (steps << format.mantissa_bits)),
                                        static_cast<int>(steps) + format.min_exponent - format.mantissa_bits);
  return bits == magnitude ? value : -value;
}

std::int64_t saturate(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest(dtype))) return lowest(dtype);
  if (value >= static_cast<double>(highest(dtype))) return highest(dtype);
  return static_cast<std::int64_t>(value);
}

}  // namespace

Scalar Scalar::of_int(DType dtype, std::int64_t value) {
  if (dtype == DType::bool_) return {dtype, value != 0 ? 1U : 0U};
  if (dtype == DType::float64) return of_float(dtype, convert<double>(value));
  if (is_float(dtype)) return of_float(dtype, convert<float>(value));
  return {dtype, static_cast<std::uint64_t>(value) & (~std::uint64_t{0} >> (64 - bits_of(dtype)))};
}

Scalar Scalar::of_float(DType dtype, double value) {
  if (dtype == DType::float64) return {dtype, std::bit_cast<std::uint64_t>(value)};
  if (dtype == DType::float32) return {dtype, std::bit_cast<std::uint32_t>(convert<float>(value))};
  if (is_float8(dtype)) return {dtype, encode(format_of(dtype), value)};
  if (is_narrow_float(dtype))
    return {dtype, encode(format_of(dtype), convert<double>(convert<float>(value)))};
  if (dtype == DType::bool_) return {dtype, value != 0 ? 1U : 0U};
  return of_int(dtype, saturate(value, truncation_type(dtype)));
}

Scalar Scalar::cast(DType to) const {
  if (to == dtype) return *this;
  return is_float(dtype) ? of_float(to, as_float()) : of_int(to, as_int());
}

std::int64_t Scalar::as_int() const {
  if (is_float(dtype)) return saturate(as_float(), DType::int64);
  const int unused = is_signed(dtype) ? 64 - bits_of(dtype) : 0;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

double Scalar::as_float() const {
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  if (dtype == DType::float32) return convert<double>(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  if (is_narrow_float(dtype)) return decode(format_of(dtype), bits);
  return static_cast<double>(as_int());
}

Scalar Scalar::load(DType dtype, const void* address) {
  Scalar scalar{dtype};
  std::memcpy(&scalar.bits, address, bytes_of(dtype));
  if (dtype == DType::bool_) scalar.bits = scalar.bits != 0 ? 1 : 0;
  return scalar;
}

void Scalar::store(void* address) const { std::memcpy(address, &bits, bytes_of(dtype)); }

std::string to_string(Scalar scalar) {
  if (scalar.dtype == DType::bool_) return fmt::to_string(scalar.bits != 0);
  if (is_integer(scalar.dtype)) return fmt::to_string(scalar.as_int());
  if (scalar.dtype == DType::float64) return fmt::to_string(scalar.as_float());
  return fmt::to_string(static_cast<float>(scalar.as_float()));
}

}  // namespace sinter::ir
