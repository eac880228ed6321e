// The nodes of Array and Matrix expressions. Each has two axes, vectors too.
#pragma once

#include <sinter/create.hpp>
#include <sinter/detail/eigen/functors.hpp>

namespace sinter::detail::eigen {

template <class E>
concept Dense = std::is_base_of_v<Eigen::DenseBase<E>, E>;

// These answer for their memory by asking what they wrap, and not always rightly.
template <class E>
inline constexpr bool is_wrapper =
    is_a<E, Eigen::ArrayWrapper> || is_a<E, Eigen::MatrixWrapper> || is_a<E, Eigen::Transpose>;
template <class X, int Offset>
inline constexpr bool is_wrapper<Eigen::Diagonal<X, Offset>> = true;

// An IndexedView has the flag, but no address.
template <class E>
constexpr bool has_address() {
  if constexpr (is_wrapper<E>) {
    return has_address<std::remove_cvref_t<decltype(std::declval<const E&>().nestedExpression())>>();
  } else {
    return requires(const E& e) { e.data(); };
  }
}

// A plain object, a Map or a Ref, or a block, transpose or diagonal of one.
template <class E>
concept DenseMemory =
    Dense<E> && (internal::traits<E>::Flags & Eigen::DirectAccessBit) != 0 && has_address<E>();

// A Diagonal's own strides are right only if its matrix has an inner stride of 1.
template <class E>
Extents<2> memory_strides(const E& e) {
  if constexpr (is_wrapper<E>) {
    const auto [down, across] = memory_strides(e.nestedExpression());
    if constexpr (is_a<E, Eigen::Transpose>) return {across, down};
    if constexpr (is_a<E, Eigen::ArrayWrapper> || is_a<E, Eigen::MatrixWrapper>) return {down, across};
    return {down + across, 0};
  } else {
    return {e.rowStride(), e.colStride()};
  }
}

template <Dense E>
Extents<2> shape_of(const E& e) {
  return {e.rows(), e.cols()};
}

// The stride of an axis with one element means nothing, and would only tell equal views apart.
template <DenseMemory E>
Extents<2> strides_of(const E& e) {
  const auto [down, across] = memory_strides(e);
  return {e.rows() > 1 ? down : 1, e.cols() > 1 ? across : 1};
}

struct Nested {
  static auto operands(const auto& node, const auto& visit) { return visit(node.nestedExpression()); }
};

// Adds to `Base` the single operand that `Access` finds.
template <class Base, class Access = Nested>
struct Unary : Base {
  static auto operands(const auto& node, const auto& visit) { return Access::operands(node, visit); }
};

// Nodes made from nothing.

struct Formula : Known {
  static constexpr Reads reads = Reads::in_step;
};

template <class F, class Plain>
struct Rule<Eigen::CwiseNullaryOp<F, Plain>> : Unknown {
  using Culprit = F;
};

template <class T, class Plain>
struct Rule<Eigen::CwiseNullaryOp<internal::scalar_random_op<T>, Plain>> : Unknown {
  static constexpr Reads reads = Reads::in_step;
};

struct Constant : Formula {
  static Id record(Recording& recording, const auto& node) {
    return record_number(recording, node.functor()(), shape_of(node));
  }
};

template <class T, class Plain>
struct Rule<Eigen::CwiseNullaryOp<internal::scalar_constant_op<T>, Plain>> : Constant {};

template <class T, class Plain>
struct Rule<Eigen::CwiseNullaryOp<internal::scalar_identity_op<T>, Plain>> : Formula {
  static Id record(Recording& recording, const auto& node) {
    return recording.apply(Op::identity, dtype_for<T>, {}, shape_of(node));
  }
};

template <class T, class Plain>
struct Rule<Eigen::CwiseNullaryOp<internal::linspaced_op<T>, Plain>> : Formula {
  using Culprit = internal::linspaced_op<T>;
  static constexpr bool translates = std::floating_point<T>;

  static Id record(Recording& recording, const auto& node) {
    const Id first = record_number(recording, node.functor()(Eigen::Index{0}));
    const Id last = record_number(recording, node.functor()(node.size() - 1));
    return recording.apply(Op::linspaced, dtype_for<T>, {first, last}, shape_of(node));
  }
};

// Coefficient-wise nodes.

template <class F, class X>
struct Rule<Eigen::CwiseUnaryOp<F, X>> : Unary<Pointwise<F, ScalarOf<X>, false>> {};

template <class F, class A, class B>
struct Rule<Eigen::CwiseBinaryOp<F, A, B>>
    : Pointwise<F, ScalarOf<A>, is_a<std::remove_const_t<B>, Eigen::CwiseNullaryOp>> {
  static auto operands(const auto& node, const auto& visit) { return visit(node.lhs(), node.rhs()); }
};

#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
template <class T, class U, class Flag, class A, class B, class Condition>
struct Rule<Eigen::CwiseTernaryOp<internal::scalar_boolean_select_op<T, U, Flag>, A, B, Condition>> : Choice {
  static auto operands(const auto& node, const auto& visit) {
    return visit(node.arg3(), node.arg1(), node.arg2());
  }
};

template <class T, class Plain>
struct Rule<Eigen::CwiseNullaryOp<internal::scalar_zero_op<T>, Plain>> : Constant {};
#else
template <class Condition, class A, class B>
struct Rule<Eigen::Select<Condition, A, B>> : Choice {
  static auto operands(const auto& node, const auto& visit) {
    return visit(node.conditionMatrix(), node.thenMatrix(), node.elseMatrix());
  }
};
#endif

template <class X>
struct Rule<Eigen::ArrayWrapper<X>> : Unary<Transparent> {};
template <class X>
struct Rule<Eigen::MatrixWrapper<X>> : Unary<Transparent> {};

// Views of what is not memory.

template <class X>
struct Rule<Eigen::Transpose<X>> : Unary<View> {
  static Id record(Recording& recording, const auto& /*node*/, Id x) {
    return recording.apply(Op::permute, result_of<X>, {x}, Extents<2>{1, 0});
  }
};

template <class X, int Rows, int Columns, bool InnerPanel>
struct Rule<Eigen::Block<X, Rows, Columns, InnerPanel>> : Unary<View> {
  static constexpr bool skips = true;

  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(Op::window, result_of<X>, {x},
                           Extents<6>{node.startRow(), node.rows(), 1, node.startCol(), node.cols(), 1});
  }
};

template <class X, int Direction>
struct Rule<Eigen::Reverse<X, Direction>> : Unary<View> {
  static Id record(Recording& recording, const auto& node, Id x) {
    constexpr bool up = Direction != Eigen::Horizontal, left = Direction != Eigen::Vertical;
    return recording.apply(Op::window, result_of<X>, {x},
                           Extents<6>{up ? node.rows() - 1 : 0, node.rows(), up ? -1 : 1,
                                      left ? node.cols() - 1 : 0, node.cols(), left ? -1 : 1});
  }
};

template <class X, int Rows, int Columns, int Order>
struct Rule<Eigen::Reshaped<X, Rows, Columns, Order>> : Unary<View> {
  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(Op::reshape, result_of<X>, {x},
                           Extents<3>{Order == Eigen::ColMajor, node.rows(), node.cols()});
  }
};

// Eigen::all, one position, or Eigen::seq.
template <class Positions>
concept EvenlySpaced = requires(const Positions& positions) {
  { positions.first() } -> std::integral;
};

// `x(rows, columns)`. A list of positions is copied, since the expression may hold the only copy.
template <class X, class Rows, class Columns>
struct Rule<Eigen::IndexedView<X, Rows, Columns>> : Unary<Known> {
  static constexpr bool skips = true;
  static constexpr bool is_view = EvenlySpaced<Rows> && EvenlySpaced<Columns>;

  static Id record(Recording& recording, const auto& node, Id x) {
    const Extents<2> whole = shape_of(node.nestedExpression());
    x = pick(recording, x, 0, node.rowIndices(), node.rows(), whole);
    return pick(recording, x, 1, node.colIndices(), node.cols(), {node.rows(), whole[1]});
  }

 private:
  template <class Positions>
  static Id pick(Recording& recording, Id x, int axis, const Positions& positions, std::int64_t count,
                 const Extents<2>& shape) {
    const auto at = [&](std::int64_t i) {
      const Extents<1> position{static_cast<std::int64_t>(positions[i])};
      if (position[0] < 0 || position[0] >= shape[axis])
        refuse_shape("indexing", axis == 0 ? "each row must exist" : "each column must exist", position,
                     shape);
      return position[0];
    };
    if constexpr (EvenlySpaced<Positions>) {
      Extents<6> window{0, shape[0], 1, 0, shape[1], 1};
      window[3 * axis + 1] = count;
      if (count > 0) window[3 * axis] = at(0);
      if (count > 1) window[3 * axis + 2] = (at(count - 1) - at(0)) / (count - 1);
      return recording.apply(Op::window, result_of<X>, {x}, window);
    } else {
      const Tensor list = empty({count}, DType::int64);
      auto* const copy = const_cast<std::int64_t*>(list.data<std::int64_t>());
      for (std::int64_t i = 0; i < count; ++i) copy[i] = at(i);
      return recording.apply(Op::take, result_of<X>, {x, recording.input(list.to(recording.settings.device))},
                             Extents<1>{axis});
    }
  }
};

// Broadcasts, by `replicate`, `rowwise` or `colwise`.
template <class X, int RowFactor, int ColumnFactor>
struct Rule<Eigen::Replicate<X, RowFactor, ColumnFactor>> : Unary<Known> {
  static constexpr int factor = RowFactor == Eigen::Dynamic || ColumnFactor == Eigen::Dynamic
                                    ? Eigen::Dynamic
                                    : RowFactor * ColumnFactor;
  static constexpr Reads reads =
      internal::nested_eval<X, factor>::Evaluate ? Reads::beforehand : Reads::anywhere;

  static constexpr int saving(bool packets) { return packets ? 0 : 1; }
  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(Op::repeat, result_of<X>, {x},
                           Extents<3>{!X::IsRowMajor, node.rows(), node.cols()});
  }
};

// Reductions, by `rowwise` or `colwise`.

template <class Member>
struct Reducer {
  static constexpr bool translates = false;
};

template <Op op, bool Translates = true>
struct Reduces {
  static constexpr bool translates = Translates;

  static Id record(Recording& recording, DType dtype, Id x, Integers axes) {
    return recording.apply(op, dtype, {x}, axes);
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the last argument is a template
#define SINTER_MEMBER(name, op, Domain) \
  template <class Result, class T>      \
  struct Reducer<internal::member_##name<Result, T>> : Reduces<Op::op, Domain<T>> {};
// NOLINTEND(bugprone-macro-parentheses)

SINTER_MEMBER(sum, sum, AnyScalar)
SINTER_MEMBER(prod, product, AnyScalar)
SINTER_MEMBER(minCoeff, smallest, AnyScalar)
SINTER_MEMBER(maxCoeff, largest, AnyScalar)
SINTER_MEMBER(all, all, AnyScalar)
SINTER_MEMBER(any, any, AnyScalar)
SINTER_MEMBER(stableNorm, stable_norm, Floating)
SINTER_MEMBER(blueNorm, stable_norm, Floating)
SINTER_MEMBER(hypotNorm, stable_norm, Floating)

#undef SINTER_MEMBER

template <class Result, class T>
struct Reducer<internal::member_count<Result, T>> {
  static constexpr bool translates = true;

  static Id record(Recording& recording, DType dtype, Id x, Integers axes) {
    return recording.apply(Op::sum, dtype, {recording.apply(Op::cast, DType::bool_, {x})}, axes);
  }
};

template <int p, class Result, class T>
struct Reducer<internal::member_lpnorm<p, Result, T>> {
  static constexpr bool translates = Floating<T>;

  static Id record(Recording& recording, DType dtype, Id x, Integers axes) {
    const auto total = [&](Id terms) { return recording.apply(Op::sum, dtype, {terms}, axes); };
    const auto power = [&](Id base, T exponent) {
      return recording.apply(Op::pow, dtype, {base, record_number(recording, exponent)});
    };
    if (p == 2) return recording.apply(Op::sqrt, dtype, {total(recording.apply(Op::square, dtype, {x}))});
    const Id size = recording.apply(Op::abs, dtype, {x});
    // The maximum of no elements would be -infinity.
    if (p == Eigen::Infinity)
      return recording.apply(
          Op::max, dtype,
          {recording.apply(Op::largest, dtype, {size}, axes), record_number(recording, T(0))});
    return p == 1 ? total(size) : power(total(power(size, T(p))), T(1) / T(p));
  }
};

template <class X, class Member, int Direction>
struct Rule<Eigen::PartialReduxExpr<X, Member, Direction>> : Unary<Known> {
  using Culprit = Member;
  static constexpr bool translates = Reducer<Member>::translates;
  static constexpr bool reduces = true;

  template <class E>
  static Id record(Recording& recording, const E& /*node*/, Id x) {
    return Reducer<Member>::record(recording, result_of<E>, x,
                                   Extents<2>{true, Direction == Eigen::Horizontal});
  }
};

}  // namespace sinter::detail::eigen
