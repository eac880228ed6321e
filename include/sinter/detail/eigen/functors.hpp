// Eigen's coefficient-wise functors, which Array, Matrix and Tensor share.
#pragma once

#include <sinter/detail/eigen/rule.hpp>
#include <sinter/detail/eigen/tensor_names.hpp>

namespace sinter::detail::eigen {

template <class F>
struct Functor {
  static constexpr bool translates = false;
};

// Kernels drew level with Eigen at 2^6 elements for pow, at 2^11 for the functions that it has packets for,
// and at 2^6 to 2^10 where it calls the C library. These leave a margin of 2 to 4 times on the larger
// figures.
constexpr int saving_on(Op op, bool packets) {
  if (op == Op::pow) return 128;
  if (op < Op::exp || op > Op::logistic) return 0;
  if (!packets) return 128;
  // Its rational approximations are as fast as a kernel's.
  return op == Op::tanh || op == Op::erf || op == Op::logistic ? 0 : 32;
}

template <Op Meaning, bool Translates>
struct Means {
  static constexpr Op op = Meaning;
  static constexpr bool translates = Translates;

  static Id record(Recording& recording, const auto& /*functor*/, DType dtype, auto... operands) {
    return recording.apply(op, dtype, {operands...});
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are templates
#define SINTER_FUNCTOR(name, op, Domain) \
  template <class T>                     \
  struct Functor<internal::scalar_##name##_op<T>> : Means<Op::op, Domain<T>> {};
#define SINTER_TWO_TYPES(name, op, Domain) \
  template <class T>                       \
  struct Functor<internal::scalar_##name##_op<T, T>> : Means<Op::op, Domain<T>> {};
#define SINTER_KIND(name, kind, op) \
  template <class T>                \
  struct Functor<internal::scalar_##name##_op<T, T, kind>> : Means<Op::op, AnyScalar<T>> {};
// NOLINTEND(bugprone-macro-parentheses)

SINTER_FUNCTOR(conjugate, cast, AnyScalar)
SINTER_FUNCTOR(real, cast, AnyScalar)
SINTER_FUNCTOR(opposite, negate, Numeric)
SINTER_FUNCTOR(abs, abs, AnyScalar)
SINTER_FUNCTOR(abs2, square, AnyScalar)
SINTER_FUNCTOR(square, square, AnyScalar)
SINTER_FUNCTOR(cube, cube, AnyScalar)
SINTER_FUNCTOR(inverse, inverse, Numeric)
SINTER_FUNCTOR(sign, sign, Numeric)
SINTER_FUNCTOR(round, round, Floating)
SINTER_FUNCTOR(rint, rint, Floating)
SINTER_FUNCTOR(floor, floor, Floating)
SINTER_FUNCTOR(ceil, ceil, Floating)
SINTER_FUNCTOR(sqrt, sqrt, Floating)
SINTER_FUNCTOR(rsqrt, rsqrt, Floating)
SINTER_FUNCTOR(exp, exp, Floating)
SINTER_FUNCTOR(expm1, expm1, Floating)
SINTER_FUNCTOR(log, log, Floating)
SINTER_FUNCTOR(log1p, log1p, Floating)
SINTER_FUNCTOR(log2, log2, Floating)
SINTER_FUNCTOR(log10, log10, Floating)
SINTER_FUNCTOR(sin, sin, Floating)
SINTER_FUNCTOR(cos, cos, Floating)
SINTER_FUNCTOR(tan, tan, Floating)
SINTER_FUNCTOR(asin, asin, Floating)
SINTER_FUNCTOR(acos, acos, Floating)
SINTER_FUNCTOR(atan, atan, Floating)
SINTER_FUNCTOR(sinh, sinh, Floating)
SINTER_FUNCTOR(cosh, cosh, Floating)
SINTER_FUNCTOR(tanh, tanh, Floating)
SINTER_FUNCTOR(asinh, asinh, Floating)
SINTER_FUNCTOR(acosh, acosh, Floating)
SINTER_FUNCTOR(atanh, atanh, Floating)
SINTER_FUNCTOR(erf, erf, Floating)
SINTER_FUNCTOR(logistic, logistic, Floating)
SINTER_FUNCTOR(isnan, isnan, AnyScalar)
SINTER_FUNCTOR(isinf, isinf, AnyScalar)
SINTER_FUNCTOR(isfinite, isfinite, AnyScalar)
SINTER_FUNCTOR(boolean_not, logical_not, AnyScalar)

SINTER_TWO_TYPES(sum, add, AnyScalar)
SINTER_TWO_TYPES(difference, subtract, Numeric)
SINTER_TWO_TYPES(product, multiply, AnyScalar)
SINTER_TWO_TYPES(conj_product, multiply, AnyScalar)
SINTER_TWO_TYPES(quotient, divide, Numeric)
SINTER_TWO_TYPES(pow, pow, Numeric)
SINTER_TWO_TYPES(absolute_difference, distance, Numeric)

SINTER_KIND(min, Eigen::PropagateFast, min)
SINTER_KIND(max, Eigen::PropagateFast, max)
SINTER_KIND(min, Eigen::PropagateNaN, min_or_nan)
SINTER_KIND(max, Eigen::PropagateNaN, max_or_nan)
SINTER_KIND(min, Eigen::PropagateNumbers, min_number)
SINTER_KIND(max, Eigen::PropagateNumbers, max_number)
SINTER_KIND(cmp, internal::cmp_EQ, equal)
SINTER_KIND(cmp, internal::cmp_NEQ, not_equal)
SINTER_KIND(cmp, internal::cmp_LT, less)
SINTER_KIND(cmp, internal::cmp_LE, less_equal)
SINTER_KIND(cmp, internal::cmp_GT, greater)
SINTER_KIND(cmp, internal::cmp_GE, greater_equal)
SINTER_KIND(cmp, internal::cmp_UNORD, unordered)

#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
SINTER_FUNCTOR(boolean_and, logical_and, AnyScalar)
SINTER_FUNCTOR(boolean_or, logical_or, AnyScalar)
SINTER_FUNCTOR(boolean_xor, logical_xor, AnyScalar)
template <class From, class To>
struct Functor<internal::core_cast_op<From, To>> : Means<Op::cast, true> {};
template <class T>
struct Functor<internal::squared_norm_functor<T>> : Means<Op::square, true> {};
template <class T>
struct Functor<internal::scalar_replace_zero_with_one_op<T>> : Means<Op::select, true> {
  static Id record(Recording& recording, const auto& /*functor*/, DType dtype, Id x) {
    return recording.apply(Op::select, dtype, {x, x, record_number(recording, T(1))});
  }
};
#else
template <>
struct Functor<internal::scalar_boolean_and_op> : Means<Op::logical_and, true> {};
template <>
struct Functor<internal::scalar_boolean_or_op> : Means<Op::logical_or, true> {};
template <>
struct Functor<internal::scalar_boolean_xor_op> : Means<Op::logical_xor, true> {};
#endif

#undef SINTER_FUNCTOR
#undef SINTER_TWO_TYPES
#undef SINTER_KIND

template <class From, class To>
struct Functor<internal::scalar_cast_op<From, To>> : Means<Op::cast, true> {};

template <Op op, class T, int count>
struct Shift : Means<op, Whole<T>> {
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
struct Functor<internal::scalar_mod_op<T>> : Means<Op::remainder, Whole<T>> {
  static Id record(Recording& recording, const auto& functor, DType dtype, Id x) {
    return recording.apply(Op::remainder, dtype, {x, record_number(recording, functor.m_divisor)});
  }
};

template <class T>
struct Functor<internal::scalar_clamp_op<T>> : Means<Op::min, true> {
  static Id record(Recording& recording, const auto& functor, DType dtype, Id x) {
    const Id raised = recording.apply(Op::max, dtype, {x, record_number(recording, functor.m_min)});
    return recording.apply(Op::min, dtype, {raised, record_number(recording, functor.m_max)});
  }
};

// A node that applies a functor to its operands.
template <class F, class T, bool LastIsNumber>
struct Pointwise : Known {
  using Culprit = F;
  static constexpr bool translates = Functor<F>::translates;
  // A functor with state may have captured the target.
  static constexpr Reads reads = translates || std::is_empty_v<F> ? Reads::in_step : Reads::unseen;

  static constexpr int saving(bool packets) {
    constexpr Op op = Functor<F>::op;
    // The number is often a constant, which the compiler divides by 3 times as fast as a kernel can.
    if (LastIsNumber && std::integral<T> && (op == Op::divide || op == Op::remainder)) return -8;
    return saving_on(op, packets);
  }

  template <class E>
  static Id record(Recording& recording, const E& node, auto... operands) {
    return Functor<F>::record(recording, node.functor(), result_of<E>, operands...);
  }
};

// Its operands are the condition and the two choices.
struct Choice : Known {
  static constexpr Reads reads = Reads::in_step;
  static constexpr bool skips = true;

  // Eigen branches, which can take 20 times as long, unless the compiler sees a way round.
  static constexpr int saving(bool packets) { return packets ? 0 : 7; }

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
