// Eigen's coefficient-wise functors, which Array, Matrix and Tensor share.
#pragma once

#include <sinter/eigen/rule.hpp>
#include <sinter/eigen/tensor_names.hpp>

namespace sinter::detail::eigen {

template <class F>
struct Functor {
  static constexpr bool translates = false;
};

template <Op op, bool Translates>
struct Means {
  static constexpr bool translates = Translates;

  static Id record(Recording& recording, const auto& /*functor*/, DType dtype, auto... operands) {
    return recording.apply(op, dtype, {operands...});
  }
};

#define SINTER_UNARY(name, op, Domain) \
  template <class T>                   \
  struct Functor<internal::scalar_##name##_op<T>> : Means<Op::op, Domain<T>> {};
#define SINTER_BINARY(name, op, Domain) \
  template <class T>                    \
  struct Functor<internal::scalar_##name##_op<T, T>> : Means<Op::op, Domain<T>> {};
#define SINTER_BINARY_KIND(name, kind, op) \
  template <class T>                       \
  struct Functor<internal::scalar_##name##_op<T, T, kind>> : Means<Op::op, AnyScalar<T>> {};

SINTER_UNARY(conjugate, cast, AnyScalar)
SINTER_UNARY(real, cast, AnyScalar)
SINTER_UNARY(opposite, negate, Numeric)
SINTER_UNARY(abs, abs, AnyScalar)
SINTER_UNARY(abs2, square, AnyScalar)
SINTER_UNARY(square, square, AnyScalar)
SINTER_UNARY(cube, cube, AnyScalar)
SINTER_UNARY(inverse, inverse, Numeric)
SINTER_UNARY(sign, sign, Numeric)
SINTER_UNARY(round, round, Floating)
SINTER_UNARY(rint, rint, Floating)
SINTER_UNARY(floor, floor, Floating)
SINTER_UNARY(ceil, ceil, Floating)
SINTER_UNARY(sqrt, sqrt, Floating)
SINTER_UNARY(rsqrt, rsqrt, Floating)
SINTER_UNARY(exp, exp, Floating)
SINTER_UNARY(expm1, expm1, Floating)
SINTER_UNARY(log, log, Floating)
SINTER_UNARY(log1p, log1p, Floating)
SINTER_UNARY(log2, log2, Floating)
SINTER_UNARY(log10, log10, Floating)
SINTER_UNARY(sin, sin, Floating)
SINTER_UNARY(cos, cos, Floating)
SINTER_UNARY(tan, tan, Floating)
SINTER_UNARY(asin, asin, Floating)
SINTER_UNARY(acos, acos, Floating)
SINTER_UNARY(atan, atan, Floating)
SINTER_UNARY(sinh, sinh, Floating)
SINTER_UNARY(cosh, cosh, Floating)
SINTER_UNARY(tanh, tanh, Floating)
SINTER_UNARY(asinh, asinh, Floating)
SINTER_UNARY(acosh, acosh, Floating)
SINTER_UNARY(atanh, atanh, Floating)
SINTER_UNARY(erf, erf, Floating)
SINTER_UNARY(logistic, logistic, Floating)
SINTER_UNARY(isnan, isnan, AnyScalar)
SINTER_UNARY(isinf, isinf, AnyScalar)
SINTER_UNARY(isfinite, isfinite, AnyScalar)
SINTER_UNARY(boolean_not, logical_not, AnyScalar)

SINTER_BINARY(sum, add, AnyScalar)
SINTER_BINARY(difference, subtract, Numeric)
SINTER_BINARY(product, multiply, AnyScalar)
SINTER_BINARY(conj_product, multiply, AnyScalar)
SINTER_BINARY(quotient, divide, Numeric)
SINTER_BINARY(pow, pow, Numeric)
SINTER_BINARY(absolute_difference, distance, Numeric)

SINTER_BINARY_KIND(min, Eigen::PropagateFast, min)
SINTER_BINARY_KIND(max, Eigen::PropagateFast, max)
SINTER_BINARY_KIND(min, Eigen::PropagateNaN, min_or_nan)
SINTER_BINARY_KIND(max, Eigen::PropagateNaN, max_or_nan)
SINTER_BINARY_KIND(min, Eigen::PropagateNumbers, min_number)
SINTER_BINARY_KIND(max, Eigen::PropagateNumbers, max_number)
SINTER_BINARY_KIND(cmp, internal::cmp_EQ, equal)
SINTER_BINARY_KIND(cmp, internal::cmp_NEQ, not_equal)
SINTER_BINARY_KIND(cmp, internal::cmp_LT, less)
SINTER_BINARY_KIND(cmp, internal::cmp_LE, less_equal)
SINTER_BINARY_KIND(cmp, internal::cmp_GT, greater)
SINTER_BINARY_KIND(cmp, internal::cmp_GE, greater_equal)
SINTER_BINARY_KIND(cmp, internal::cmp_UNORD, unordered)

#undef SINTER_UNARY
#undef SINTER_BINARY
#undef SINTER_BINARY_KIND

template <>
struct Functor<internal::scalar_boolean_and_op> : Means<Op::logical_and, true> {};
template <>
struct Functor<internal::scalar_boolean_or_op> : Means<Op::logical_or, true> {};
template <>
struct Functor<internal::scalar_boolean_xor_op> : Means<Op::logical_xor, true> {};

template <class From, class To>
struct Functor<internal::scalar_cast_op<From, To>> : Means<Op::cast, true> {};

template <Op op, class T, int count>
struct Shift {
  static constexpr bool translates = Whole<T>;

  static Id record(Recording& recording, const auto& /*functor*/, DType dtype, Id x) {
    return recording.apply(op, dtype, {x}, Extents<1>{count});
  }
};
template <class T, int count>
struct Functor<internal::scalar_shift_left_op<T, count>> : Shift<Op::shift_left, T, count> {};
template <class T, int count>
struct Functor<internal::scalar_shift_right_op<T, count>> : Shift<Op::shift_right, T, count> {};

// These hold numbers.

template <class F>
struct Functor<internal::bind1st_op<F>> : Functor<F> {
  static Id record(Recording& recording, const auto& functor, DType dtype, Id x) {
    return Functor<F>::record(recording, functor, dtype, record_number(recording, functor.m_value), x);
  }
};

template <class F>
struct Functor<internal::bind2nd_op<F>> : Functor<F> {
  static Id record(Recording& recording, const auto& functor, DType dtype, Id x) {
    return Functor<F>::record(recording, functor, dtype, x, record_number(recording, functor.m_value));
  }
};

template <class T>
struct Functor<internal::scalar_mod_op<T>> {
  static constexpr bool translates = Whole<T>;

  static Id record(Recording& recording, const auto& functor, DType dtype, Id x) {
    return recording.apply(Op::remainder, dtype, {x, record_number(recording, functor.m_divisor)});
  }
};

template <class T>
struct Functor<internal::scalar_clamp_op<T>> {
  static constexpr bool translates = true;

  static Id record(Recording& recording, const auto& functor, DType dtype, Id x) {
    const Id raised = recording.apply(Op::max, dtype, {x, record_number(recording, functor.m_min)});
    return recording.apply(Op::min, dtype, {raised, record_number(recording, functor.m_max)});
  }
};

// A node that applies a functor to its operands.
template <class F>
struct Pointwise : Known {
  using Culprit = F;
  static constexpr bool translates = Functor<F>::translates;
  // A functor with state may have captured the target.
  static constexpr Reads reads = translates || std::is_empty_v<F> ? Reads::in_step : Reads::unseen;
  static constexpr int cost = internal::functor_traits<F>::Cost;

  template <class E>
  static Id record(Recording& recording, const E& node, auto... operands) {
    return Functor<F>::record(recording, node.functor(), result_of<E>, operands...);
  }
};

// Its operands are the condition and the two choices.
struct Choice : Known {
  static constexpr Reads reads = Reads::in_step;
  static constexpr bool skips = true;
  static constexpr int cost = 1;

  template <class E>
  static Id record(Recording& recording, const E& /*node*/, Id condition, Id a, Id b) {
    return recording.apply(Op::select, result_of<E>, {condition, a, b});
  }
};

// A node that changes no element and moves none.
struct Transparent : View {
  static constexpr Reads reads = Reads::in_step;

  static Id record(Recording& /*recording*/, const auto& /*node*/, Id x) { return x; }
};

}  // namespace sinter::detail::eigen
