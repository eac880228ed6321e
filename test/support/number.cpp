#include "test/support/number.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace test {
namespace {

template <class T>
constexpr Format format_for() {
  using Limits = std::numeric_limits<T>;
  return {sizeof(T), Limits::lowest(), Limits::max(), Limits::epsilon(),
          Limits::is_integer ? T{} : Limits::min()};
}

bool is_before(Real a, Real b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

Real round_narrow(Real value, const Format& format) {
  if (value == 0 || !std::isfinite(value)) return value;
  const Real binade = std::max<Real>(std::ldexp(1.0, std::ilogb(value)), format.smallest_normal);
  const Real spacing = binade * format.epsilon;
  const Real rounded = std::rint(value / spacing) * spacing;
  return std::abs(rounded) > format.highest ? std::copysign(inf, value) : rounded;
}

Real decode_float16(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10) & 31;
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? inf : nan;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

std::uint64_t encode_float16(Real value) {
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  // A normal number's leading one carries into the exponent field.
  return sign + ((exponent + 14) << 10) +
         static_cast<std::uint64_t>(std::ldexp(std::abs(value), 10 - exponent));
}

}  // namespace

const Format& format_of(DType dtype) {
  static constexpr std::array formats{
      format_for<bool>(),
      format_for<std::int8_t>(),
      format_for<std::uint8_t>(),
      format_for<std::int16_t>(),
      format_for<std::uint16_t>(),
      format_for<std::int32_t>(),
      format_for<std::uint32_t>(),
      format_for<std::int64_t>(),
      Format{2, -65504, 65504, 0x1p-10, 0x1p-14},
      Format{2, -0x1.fep127, 0x1.fep127, 0x1p-7, 0x1p-126},
      format_for<float>(),
      format_for<double>(),
  };
  return formats[static_cast<std::size_t>(dtype)];
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_float(a)) return a == float64 || b == float64 ? float64 : float32;
  const auto holds = [](DType wide, DType narrow) {
    return format_of(wide).lowest <= format_of(narrow).lowest &&
           format_of(wide).highest >= format_of(narrow).highest;
  };
  return *std::ranges::find_if(all_dtypes, [&](DType dtype) { return holds(dtype, a) && holds(dtype, b); });
}

Real fit(Real value, DType dtype) {
  const auto integer = [&] { return static_cast<std::int64_t>(value); };
  switch (dtype) {
    case bool_: return value != 0;
    case int8: return static_cast<std::int8_t>(integer());
    case uint8: return static_cast<std::uint8_t>(integer());
    case int16: return static_cast<std::int16_t>(integer());
    case uint16: return static_cast<std::uint16_t>(integer());
    case int32: return static_cast<std::int32_t>(integer());
    case uint32: return static_cast<std::uint32_t>(integer());
    case int64: return integer();
    case float16:
    case bfloat16: return round_narrow(static_cast<float>(value), format_of(dtype));
    case float32: return static_cast<float>(value);
    case DType::float8_e4m3fn:
    case DType::float8_e5m2: throw std::invalid_argument("the reference evaluator has no 8-bit floats");
    case float64: break;
  }
  return static_cast<double>(value);
}

Real cast(Real value, DType from, DType to) {
  if (!is_float(from) || is_float(to) || to == bool_) return fit(value, to);
  if (std::isnan(value)) return 0;
  const Format& through = format_of(to == int64 || to == uint32 ? int64 : int32);
  return fit(std::clamp(value, through.lowest, through.highest), to);
}

Real load(const std::byte* address, DType dtype) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, format_of(dtype).bytes);
  switch (dtype) {
    case float16: return decode_float16(bits);
    case bfloat16: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    case float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case float64: return std::bit_cast<double>(bits);
    default: return fit(static_cast<std::int64_t>(bits), dtype);
  }
}

void store(Real value, DType dtype, std::byte* address) {
  std::uint64_t bits = 0;
  switch (dtype) {
    case float16: bits = encode_float16(value); break;
    case bfloat16: bits = std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> 16; break;
    case float32: bits = std::bit_cast<std::uint32_t>(static_cast<float>(value)); break;
    case float64: bits = std::bit_cast<std::uint64_t>(static_cast<double>(value)); break;
    default: bits = static_cast<std::int64_t>(value);
  }
  std::memcpy(address, &bits, format_of(dtype).bytes);
}

bool Range::is_exact() const { return !is_before(low, high); }

bool Range::contains(Real value) const {
  if (is_anything()) return true;
  if (std::isnan(value) || std::isnan(low)) return std::isnan(value) && std::isnan(low);
  return !is_before(value, low) && !is_before(high, value);
}

Range hull(const Range& a, const Range& b) {
  if (std::isnan(a.low) != std::isnan(b.low)) return Range::anything();
  return {std::min(a.low, b.low, is_before), std::max(a.high, b.high, is_before), a.rounded || b.rounded};
}

Range fit(const Range& range, DType dtype) {
  if (range.is_anything()) return range;
  if (!is_float(dtype) && !range.is_exact()) return Range::anything();
  const Real low = fit(range.low, dtype);
  return {low, fit(range.high, dtype), range.rounded || (low != range.low && !std::isnan(low))};
}

Range widen(const Range& range, Real relative, Real absolute) {
  const auto moved = [&](Real end, int direction) {
    if (!std::isfinite(end)) return end;
    const Real distance = relative * std::abs(end) + absolute;
    return distance == 0 ? end : end + direction * distance;
  };
  return {moved(range.low, -1), moved(range.high, 1), range.rounded};
}

std::string to_string(Real value) { return fmt::format("{:.19g}", value); }

std::string to_string(const Range& range) {
  return range.is_exact() ? to_string(range.low) : to_string(range.low) + " to " + to_string(range.high);
}

}  // namespace test
