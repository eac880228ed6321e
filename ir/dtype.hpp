// What the compiler needs to know about element types.
#pragma once

#include <sinter/dtype.hpp>

#include <array>
#include <cstdint>
#include <string_view>

namespace sinter::ir {

enum class Category : std::uint8_t { boolean, integer, floating };

struct DTypeInfo {
  std::string_view name;
  int bytes;
  Category category;
  bool is_signed;
};

inline constexpr std::array<DTypeInfo, 14> dtype_table{{
    {"bool", 1, Category::boolean, false},
    {"int8", 1, Category::integer, true},
    {"uint8", 1, Category::integer, false},
    {"int16", 2, Category::integer, true},
    {"uint16", 2, Category::integer, false},
    {"int32", 4, Category::integer, true},
    {"uint32", 4, Category::integer, false},
    {"int64", 8, Category::integer, true},
    {"float16", 2, Category::floating, true},
    {"bfloat16", 2, Category::floating, true},
    {"float32", 4, Category::floating, true},
    {"float64", 8, Category::floating, true},
    {"float8_e4m3fn", 1, Category::floating, true},
    {"float8_e5m2", 1, Category::floating, true},
}};

// Throws DTypeError for a value outside the enum.
void check_dtype(std::string_view operation, DType dtype);

constexpr const DTypeInfo& info(DType dtype) { return dtype_table[static_cast<std::size_t>(dtype)]; }
constexpr int bytes_of(DType dtype) { return info(dtype).bytes; }
constexpr int bits_of(DType dtype) { return 8 * bytes_of(dtype); }
constexpr Category category_of(DType dtype) { return info(dtype).category; }
constexpr bool is_float(DType dtype) { return category_of(dtype) == Category::floating; }
constexpr bool is_integer(DType dtype) { return category_of(dtype) == Category::integer; }
constexpr bool is_signed(DType dtype) { return info(dtype).is_signed; }

// A float that is only stored: arithmetic on it happens in float32.
constexpr bool is_narrow_float(DType dtype) { return is_float(dtype) && bytes_of(dtype) < 4; }
constexpr DType compute_type(DType dtype) { return is_narrow_float(dtype) ? DType::float32 : dtype; }

// The limits of an integer type or of bool.
constexpr std::int64_t highest(DType dtype) {
  if (dtype == DType::bool_) return 1;
  return static_cast<std::int64_t>(~std::uint64_t{0} >> (64 - bits_of(dtype) + int{is_signed(dtype)}));
}
constexpr std::int64_t lowest(DType dtype) { return is_signed(dtype) ? -highest(dtype) - 1 : 0; }

// A float becomes an integer by saturating to this type, and wrapping from there.
constexpr DType truncation_type(DType integer) {
  return highest(integer) <= highest(DType::int32) ? DType::int32 : DType::int64;
}

}  // namespace sinter::ir
