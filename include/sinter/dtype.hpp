#pragma once

#include <sinter/detail/api.hpp>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace sinter {

/// The type of a tensor's elements. Later releases may add more.
enum class DType : std::uint8_t {
  bool_,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  float8_e4m3fn,
  float8_e5m2,
};

/// One float16 element as it lies in memory.
struct Float16 {
  std::uint16_t bits;
};

/// One bfloat16 element as it lies in memory.
struct BFloat16 {
  std::uint16_t bits;
};

/// One float8_e4m3fn element as it lies in memory. It reaches 448, and has NaN but no infinity.
struct Float8E4M3FN {
  std::uint8_t bits;
};

/// One float8_e5m2 element as it lies in memory: the upper half of a float16.
struct Float8E5M2 {
  std::uint8_t bits;
};

/// The size of one element in bytes.
SINTER_API std::int64_t itemsize(DType dtype);

SINTER_API std::string to_string(DType dtype);
SINTER_API std::ostream& operator<<(std::ostream& out, DType dtype);

namespace detail {

template <class T, class... Options>
concept OneOf = (std::same_as<std::remove_cv_t<T>, Options> || ...);

template <class T>
concept Element = OneOf<T, float, double, Float16, BFloat16, Float8E4M3FN, Float8E5M2> ||
                  (std::integral<T> && sizeof(T) <= (std::is_signed_v<T> ? 8 : 4));

template <class T>
concept Number = OneOf<T, float, double, long double> || (std::integral<T> && sizeof(T) <= 8);

template <Element T>
consteval DType dtype_of() {
  if (OneOf<T, bool>) return DType::bool_;
  if (OneOf<T, Float16>) return DType::float16;
  if (OneOf<T, BFloat16>) return DType::bfloat16;
  if (OneOf<T, Float8E4M3FN>) return DType::float8_e4m3fn;
  if (OneOf<T, Float8E5M2>) return DType::float8_e5m2;
  if (OneOf<T, float>) return DType::float32;
  if (OneOf<T, double>) return DType::float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::int32 : DType::uint32;
  return DType::int64;
}

}  // namespace detail

/// The dtype whose elements are the C++ type T.
template <detail::Element T>
inline constexpr DType dtype_of = detail::dtype_of<T>();

}  // namespace sinter
