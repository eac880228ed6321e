// Elementwise operators. Operands broadcast as in NumPy, and dtypes promote as in PyTorch.
#pragma once

#include <sinter/tensor.hpp>

#include <optional>

namespace sinter {

SINTER_API Tensor operator-(const Tensor& x);
SINTER_API Tensor operator+(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator-(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator*(const Tensor& a, const Tensor& b);
/// True division: integers give float32.
SINTER_API Tensor operator/(const Tensor& a, const Tensor& b);
/// The same as `remainder`.
SINTER_API Tensor operator%(const Tensor& a, const Tensor& b);

/// The quotient rounded down, and its remainder, which has the sign of `b`.
SINTER_API Tensor floor_divide(const Tensor& a, const Tensor& b);
SINTER_API Tensor remainder(const Tensor& a, const Tensor& b);
/// The quotient rounded towards zero, and its remainder, which has the sign of `a`.
SINTER_API Tensor trunc_divide(const Tensor& a, const Tensor& b);
SINTER_API Tensor fmod(const Tensor& a, const Tensor& b);
SINTER_API Tensor pow(const Tensor& base, const Tensor& exponent);

SINTER_API Tensor operator==(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator!=(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator<(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator<=(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator>(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator>=(const Tensor& a, const Tensor& b);

// Logical operators take any dtype, count every value but zero as true, and give bool.
SINTER_API Tensor logical_not(const Tensor& x);
SINTER_API Tensor logical_and(const Tensor& a, const Tensor& b);
SINTER_API Tensor logical_or(const Tensor& a, const Tensor& b);
SINTER_API Tensor logical_xor(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator!(const Tensor& x);
SINTER_API Tensor operator&&(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator||(const Tensor& a, const Tensor& b);

// Bitwise operators take integers and bool. A shift by a negative count, or by the width or more, shifts
// every bit out.
SINTER_API Tensor operator~(const Tensor& x);
SINTER_API Tensor operator&(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator|(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator^(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator<<(const Tensor& a, const Tensor& b);
SINTER_API Tensor operator>>(const Tensor& a, const Tensor& b);

SINTER_API Tensor abs(const Tensor& x);
SINTER_API Tensor sign(const Tensor& x);
SINTER_API Tensor signbit(const Tensor& x);
SINTER_API Tensor copysign(const Tensor& magnitude, const Tensor& sign);

// NaN in any operand gives NaN.
SINTER_API Tensor minimum(const Tensor& a, const Tensor& b);
SINTER_API Tensor maximum(const Tensor& a, const Tensor& b);
SINTER_API Tensor clip(const Tensor& x, const std::optional<Tensor>& min, const std::optional<Tensor>& max);

/// `a` where the bool `condition` holds, else `b`.
SINTER_API Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b);

/// A converted copy. Floats become integers by truncation: NaN gives 0, int32 and int64 saturate, narrower
/// types wrap from int32, and uint32 wraps from int64.
[[nodiscard]] SINTER_API Tensor astype(const Tensor& x, DType dtype);
/// A copy with the same bits, read as another dtype of the same size.
SINTER_API Tensor bitcast(const Tensor& x, DType dtype);

SINTER_API Tensor floor(const Tensor& x);
SINTER_API Tensor ceil(const Tensor& x);
/// Halves go to the even neighbour.
SINTER_API Tensor round(const Tensor& x);
SINTER_API Tensor trunc(const Tensor& x);

// Integers and bool give float32.
SINTER_API Tensor sqrt(const Tensor& x);
SINTER_API Tensor rsqrt(const Tensor& x);
SINTER_API Tensor cbrt(const Tensor& x);
SINTER_API Tensor exp(const Tensor& x);
SINTER_API Tensor exp2(const Tensor& x);
SINTER_API Tensor expm1(const Tensor& x);
SINTER_API Tensor log(const Tensor& x);
SINTER_API Tensor log2(const Tensor& x);
SINTER_API Tensor log1p(const Tensor& x);
SINTER_API Tensor sin(const Tensor& x);
SINTER_API Tensor cos(const Tensor& x);
SINTER_API Tensor tan(const Tensor& x);
SINTER_API Tensor asin(const Tensor& x);
SINTER_API Tensor acos(const Tensor& x);
SINTER_API Tensor atan(const Tensor& x);
SINTER_API Tensor atan2(const Tensor& y, const Tensor& x);
SINTER_API Tensor sinh(const Tensor& x);
SINTER_API Tensor cosh(const Tensor& x);
SINTER_API Tensor tanh(const Tensor& x);
SINTER_API Tensor erf(const Tensor& x);
SINTER_API Tensor logaddexp(const Tensor& a, const Tensor& b);

SINTER_API Tensor isnan(const Tensor& x);
SINTER_API Tensor isinf(const Tensor& x);
SINTER_API Tensor isfinite(const Tensor& x);

}  // namespace sinter
