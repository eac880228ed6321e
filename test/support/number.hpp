// The reference evaluator's numbers. It shares no code with the library, so that it can judge it.
#pragma once

#include <sinter/dtype.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

namespace test {

using sinter::DType;
using enum sinter::DType;

inline constexpr std::array all_dtypes{bool_,  int8,  uint8,   int16,    uint16,  int32,
                                       uint32, int64, float16, bfloat16, float32, float64};
inline constexpr std::array integer_dtypes{int8, uint8, int16, uint16, int32, uint32, int64};
inline constexpr std::array float_dtypes{float16, bfloat16, float32, float64};

// Holds every value of every dtype.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  int bytes;
  Real lowest;
  Real highest;
  // Zero for integers.
  Real epsilon = 0;
  Real smallest_normal = 0;
};

const Format& format_of(DType dtype);
inline bool is_float(DType dtype) { return format_of(dtype).epsilon != 0; }
inline bool is_narrow(DType dtype) { return dtype == float16 || dtype == bfloat16; }
inline DType computed_in(DType dtype) { return is_narrow(dtype) ? float32 : dtype; }

// The dtype in which two tensors of equal rank meet. PyTorch refuses to mix uint16 and uint32 with other
// integers; sinter promotes them by range too.
DType promote(DType a, DType b);

// The nearest float, or the integer with the same low bits. For an integer dtype `value` is an int64.
Real fit(Real value, DType dtype);
// What `astype` makes of a value.
Real cast(Real value, DType from, DType to);

Real load(const std::byte* address, DType dtype);
void store(Real value, DType dtype, std::byte* address);

// The values that a correct implementation may give for one element, with -0 below +0. Most operators
// leave no choice. Math functions, the order of a sum and the precision of a narrow intermediate leave a
// little, and each later operator carries that forward, so no test needs a tolerance of its own.
struct Range {
  Real low = 0;
  Real high = 0;
  // It stems from an operation that rounded. A sum may take such a product unrounded.
  bool rounded = false;

  static Range exactly(Real value) { return {value, value}; }
  // NaN too.
  static Range anything() { return {-inf, inf}; }

  bool is_exact() const;
  bool is_anything() const { return low == -inf && high == inf; }
  bool contains(Real value) const;
};

Range hull(const Range& a, const Range& b);
Range fit(const Range& range, DType dtype);
// Moves each finite end outwards.
Range widen(const Range& range, Real relative, Real absolute);

std::string to_string(Real value);
std::string to_string(const Range& range);

}  // namespace test
