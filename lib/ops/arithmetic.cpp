// The four operations, the divisions that round, and powers.
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/error.hpp>

#include <fmt/format.h>

#include <bit>

namespace sinter {
namespace {

using ir::Op;
using lib::Name;

DType promote_numbers(Name name, std::initializer_list<Tensor> operands) {
  const DType dtype = lib::promote(name, operands);
  if (dtype == DType::bool_)
    throw DTypeError(
        fmt::format("{}: needs integers or floats, not bool; use a logical operator, or astype", name));
  return dtype;
}

// On bool, `op` would leave the type, so `on_bool` stands in for it.
Tensor arithmetic(Name name, Op op, Op on_bool, const Tensor& a, const Tensor& b) {
  const DType dtype = lib::promote(name, {a, b});
  return lib::apply(name, dtype == DType::bool_ ? on_bool : op, dtype, a, b);
}

// Divisions that round to a whole number. Their operands are in the type that the result computes in.
class Division {
 public:
  Division(Name name, const Tensor& a, const Tensor& b)
      : name_(name),
        dtype_(promote_numbers(name, {a, b})),
        a_(lib::widen(a, dtype_)),
        b_(lib::widen(b, dtype_)) {
    if (ir::is_integer(dtype_) && lib::literal_of(b_) == ir::Scalar::of_int(dtype_, 0))
      throw ValueError(
          fmt::format("{}: integer division by zero: the divisor is 0 as {}", name, to_string(dtype_)));
  }

  Tensor truncated_quotient() const {
    return result(ir::is_float(dtype_) ? trunc(of(Op::div)) : of(Op::div));
  }
  Tensor truncated_remainder() const { return result(of(Op::rem)); }

  Tensor floored_quotient() const {
    if (!ir::is_signed(dtype_)) return truncated_quotient();
    return result(ir::is_float(dtype_) ? floored_float_quotient() : of(Op::floor_div));
  }

  Tensor floored_remainder() const {
    if (!ir::is_signed(dtype_)) return truncated_remainder();
    if (ir::is_integer(dtype_)) return of(Op::floor_mod);
    const Tensor rest = of(Op::rem);
    return result(where(was_rounded_up(rest), rest + b_, rest));
  }

 private:
  Tensor of(Op op) const { return lib::map(name_, op, a_.dtype(), {a_, b_}); }
  Tensor result(const Tensor& x) const { return lib::convert(x, dtype_); }

  // Whether the truncated quotient that left this remainder lies above the true one.
  Tensor was_rounded_up(const Tensor& rest) const { return (rest != 0) & ((rest < 0) ^ (b_ < 0)); }

  // floor(a / b) is one too many where the division rounds up to a whole number, as 1 / 0.1 does. Taking the
  // exact remainder off first leaves a quotient that is whole but for one rounding.
  Tensor floored_float_quotient() const {
    const Tensor plain = of(Op::div);
    const Tensor rest = of(Op::rem);
    const Tensor truncated = (a_ - rest) / b_;
    const Tensor nearly = where(was_rounded_up(rest), truncated - 1, truncated);
    const Tensor below = floor(nearly);
    const Tensor whole = where(nearly - below > 0.5, below + 1, below);
    return where(b_ == 0, plain, where(nearly == 0, copysign(0, plain), whole));
  }

  Name name_;
  DType dtype_;
  Tensor a_;
  Tensor b_;
};

// x to a power above zero, by repeated squaring.
Tensor multiply_out(const Tensor& x, std::uint64_t exponent) {
  if (exponent == 1) return lib::unchanged("pow", x);
  Tensor power = x;
  for (std::uint64_t bit = std::bit_floor(exponent) / 2; bit != 0; bit /= 2) {
    power = power * power;
    if ((exponent & bit) != 0) power = power * x;
  }
  return power;
}

// x to a literal power, if there is something cheaper than the general function. For floats these are the
// exponents that PyTorch treats specially, so that the roundings and the special values agree.
std::optional<Tensor> simple_power(const Tensor& x, ir::Scalar exponent) {
  const DType dtype = x.dtype();
  const double value = exponent.as_float();
  // A choice that is never x still gives the ones its shape, layout and device.
  if (value == 0) return lib::map("pow", Op::select, dtype, {true, lib::convert(1, dtype), x});
  if (ir::is_integer(dtype) && value < 0)
    throw ValueError(fmt::format("pow: {} cannot be raised to the negative power {}; use a float",
                                 to_string(dtype), ir::to_string(exponent)));
  if (ir::is_integer(dtype) || value == 1 || value == 2 || value == 3)
    return multiply_out(x, static_cast<std::uint64_t>(exponent.as_int()));
  if (value == -1) return 1 / x;
  if (value == -2) return 1 / (x * x);
  if (value == 0.5) return sqrt(x);
  if (value == -0.5) return rsqrt(x);
  return std::nullopt;
}

}  // namespace

Tensor operator-(const Tensor& x) {
  return lib::map("operator-", Op::neg, promote_numbers("operator-", {x}), {x});
}

Tensor operator+(const Tensor& a, const Tensor& b) {
  return arithmetic("operator+", Op::add, Op::bit_or, a, b);
}

Tensor operator-(const Tensor& a, const Tensor& b) {
  return lib::apply("operator-", Op::sub, promote_numbers("operator-", {a, b}), a, b);
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  return arithmetic("operator*", Op::mul, Op::bit_and, a, b);
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  return lib::apply("operator/", Op::div, lib::promote_to_float("operator/", {a, b}), a, b);
}

Tensor operator%(const Tensor& a, const Tensor& b) { return Division("operator%", a, b).floored_remainder(); }

Tensor floor_divide(const Tensor& a, const Tensor& b) {
  return Division("floor_divide", a, b).floored_quotient();
}

Tensor remainder(const Tensor& a, const Tensor& b) { return Division("remainder", a, b).floored_remainder(); }

Tensor trunc_divide(const Tensor& a, const Tensor& b) {
  return Division("trunc_divide", a, b).truncated_quotient();
}

Tensor fmod(const Tensor& a, const Tensor& b) { return Division("fmod", a, b).truncated_remainder(); }

Tensor pow(const Tensor& base, const Tensor& exponent) {
  const DType dtype = promote_numbers("pow", {base, exponent});
  if (const std::optional<ir::Scalar> value = lib::literal_of(exponent))
    if (const std::optional<Tensor> power = simple_power(lib::widen(base, dtype), *value))
      return lib::convert(*power, dtype);
  return lib::apply("pow", Op::pow, dtype, base, exponent);
}

}  // namespace sinter
