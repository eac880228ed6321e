// The nodes of Eigen::Tensor expressions. They know no shape, so each rule works its own out, and checks its
// arguments on the way: bad ones are then the same error whoever runs the statement.
#pragma once

#include <sinter/detail/eigen/dense.hpp>

#include <algorithm>

namespace sinter::detail::eigen {

template <class E>
concept TensorLike = std::is_base_of_v<Eigen::TensorBase<E, Eigen::ReadOnlyAccessors>, E>;

template <class E>
inline constexpr std::size_t rank_of = internal::traits<E>::NumDimensions;
template <class E>
inline constexpr bool is_column_major = int{internal::traits<E>::Layout} == Eigen::ColMajor;

template <class E>
inline constexpr bool is_tensor_memory = false;
template <class T, int Rank, int Options, class Index>
inline constexpr bool is_tensor_memory<Eigen::Tensor<T, Rank, Options, Index>> = true;
template <class T, class Sizes, int Options, class Index>
inline constexpr bool is_tensor_memory<Eigen::TensorFixedSize<T, Sizes, Options, Index>> = true;
template <class Plain, int Options, template <class> class Pointer>
inline constexpr bool is_tensor_memory<Eigen::TensorMap<Plain, Options, Pointer>> = true;

template <class E>
concept TensorMemory = is_tensor_memory<E>;

// From any of Eigen's kinds of index list.
template <std::size_t N>
Extents<N> extents_from(const auto& list) {
  Extents<N> extents{};
  if constexpr (N > 0)
    for (std::size_t i = 0; i < N; ++i) extents[i] = static_cast<std::int64_t>(list[i]);
  return extents;
}

template <std::size_t N>
Extents<N + 1> prefixed(std::int64_t first, const Extents<N>& rest) {
  Extents<N + 1> all{first};
  for (std::size_t i = 0; i < N; ++i) all[i + 1] = rest[i];
  return all;
}

// The shape less these axes, which must be distinct axes of it.
template <std::size_t Rank, std::size_t N>
Extents<Rank - N> without(const char* operation, const Extents<Rank>& shape, const Extents<N>& axes) {
  std::array<bool, Rank> is_listed{};
  for (const std::int64_t axis : axes)
    if (axis < 0 || axis >= std::ssize(shape) || std::exchange(is_listed[axis], true))
      refuse_shape(operation, "each axis must exist and be named once", axes, shape);
  Extents<Rank - N> rest{};
  for (std::size_t axis = 0, next = 0; next < rest.size(); ++axis)
    if (!is_listed[axis]) rest[next++] = shape[axis];
  return rest;
}

template <TensorLike E, class Host = Eigen::DefaultDevice>
Extents<rank_of<E>> shape_of(const E& e) {
  if constexpr (TensorMemory<E>) {
    return extents_from<rank_of<E>>(e.dimensions());
  } else if constexpr (requires { Rule<E>::shape(e); }) {
    return Rule<E>::shape(e);
  } else {
    const Host host;
    return extents_from<rank_of<E>>(Eigen::TensorEvaluator<const E, Host>(e, host).dimensions());
  }
}

template <TensorLike E>
Extents<rank_of<E>> dense_strides(const Extents<rank_of<E>>& shape) {
  Extents<rank_of<E>> strides{};
  std::int64_t stride = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = is_column_major<E> ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

template <TensorMemory E>
Extents<rank_of<E>> strides_of(const E& e) {
  return dense_strides<E>(shape_of(e));
}

struct Inner {
  static auto operands(const auto& node, const auto& visit) { return visit(node.expression()); }
};

// Coefficient-wise nodes.

// Adds to `Base` the shape that all its operands must have.
template <class Base>
struct SameShape : Base {
  template <class E>
  static Extents<rank_of<E>> shape(const E& node) {
    return Rule<E>::operands(node, [](const auto& first, const auto&... rest) {
      const auto shape = shape_of(first);
      [[maybe_unused]] const auto check = [&](const auto& other) {
        if (!same_extents(other, shape))
          refuse_shape("operator", "the operands must have one shape", other, shape);
      };
      (check(shape_of(rest)), ...);
      return shape;
    });
  }
};

// Its expression gives the shape and is not an operand.
template <class T, class X>
struct Rule<Eigen::TensorCwiseNullaryOp<internal::scalar_constant_op<T>, X>> : Formula {
  static auto shape(const auto& node) { return shape_of(node.nestedExpression()); }
  static Id record(Recording& recording, const auto& node) {
    return record_number(recording, node.functor()(), shape(node));
  }
};

template <class F, class X>
struct Rule<Eigen::TensorCwiseUnaryOp<F, X>>
    : SameShape<Unary<Pointwise<F, ScalarOf<X>, !is_a<F, internal::bind1st_op>>>> {};

template <class F, class A, class B>
struct Rule<Eigen::TensorCwiseBinaryOp<F, A, B>> : SameShape<Pointwise<F, ScalarOf<A>, false>> {
  static auto operands(const auto& node, const auto& visit) {
    return visit(node.lhsExpression(), node.rhsExpression());
  }
};

template <class Condition, class A, class B>
struct Rule<Eigen::TensorSelectOp<Condition, A, B>> : SameShape<Choice> {
  static auto operands(const auto& node, const auto& visit) {
    return visit(node.ifExpression(), node.thenExpression(), node.elseExpression());
  }
};

template <class T, class X>
struct Rule<Eigen::TensorConversionOp<T, X>> : SameShape<Unary<Known, Inner>> {
  static constexpr Reads reads = Reads::in_step;

  static Id record(Recording& recording, const auto& /*node*/, Id x) {
    return recording.apply(Op::cast, dtype_for<T>, {x});
  }
};

template <class X>
struct Rule<Eigen::TensorForcedEvalOp<X>> : SameShape<Unary<Transparent, Inner>> {
  static constexpr Reads reads = Reads::beforehand;
};

// Reductions and scans.

template <class T>
struct Reducer<internal::SumReducer<T>> : Reduces<Op::sum> {};
template <class T>
struct Reducer<internal::ProdReducer<T>> : Reduces<Op::product> {};
template <class T>
struct Reducer<internal::MeanReducer<T>> : Reduces<Op::mean, Numeric<T>> {};
template <class T, int Nan>
struct Reducer<internal::MinReducer<T, Nan>> : Reduces<Op::smallest, Nan != Eigen::PropagateNumbers> {};
template <class T, int Nan>
struct Reducer<internal::MaxReducer<T, Nan>> : Reduces<Op::largest, Nan != Eigen::PropagateNumbers> {};
template <>
struct Reducer<internal::AndReducer> : Reduces<Op::all> {};
template <>
struct Reducer<internal::OrReducer> : Reduces<Op::any> {};

template <class F, class Axes, class X, template <class> class Pointer>
struct Rule<Eigen::TensorReductionOp<F, Axes, X, Pointer>> : Unary<Known, Inner> {
  using Culprit = F;
  static constexpr std::size_t count = internal::array_size<Axes>::value;
  static constexpr bool translates = Reducer<F>::translates;
  static constexpr bool reduces = true;

  static auto shape(const auto& node) {
    return without("reduction", shape_of(node.expression()), extents_from<count>(node.dims()));
  }
  template <class E>
  static Id record(Recording& recording, const E& node, Id x) {
    return Reducer<F>::record(recording, result_of<E>, x, prefixed(false, extents_from<count>(node.dims())));
  }
};

template <Op op, class Axes>
struct Position : Unary<Known, Inner> {
  static constexpr bool reduces = true;

  static auto shape(const auto& node) {
    return without("argmin or argmax", shape_of(node.expression()),
                   extents_from<internal::array_size<Axes>::value>(node.reduce_dims()));
  }
  template <class E>
  static Id record(Recording& recording, const E& node, Id x) {
    return recording.apply(op, result_of<E>, {x}, Extents<2>{is_column_major<E>, node.return_dim()});
  }
};
template <class T, class Axes, class X>
struct Rule<Eigen::TensorTupleReducerOp<internal::ArgMinTupleReducer<T>, Axes, X>>
    : Position<Op::argmin, Axes> {};
template <class T, class Axes, class X>
struct Rule<Eigen::TensorTupleReducerOp<internal::ArgMaxTupleReducer<T>, Axes, X>>
    : Position<Op::argmax, Axes> {};
// Their names from Eigen 5 on.
template <class T, class Axes, class X>
struct Rule<Eigen::TensorPairReducerOp<internal::ArgMinPairReducer<T>, Axes, X>>
    : Position<Op::argmin, Axes> {};
template <class T, class Axes, class X>
struct Rule<Eigen::TensorPairReducerOp<internal::ArgMaxPairReducer<T>, Axes, X>>
    : Position<Op::argmax, Axes> {};

template <Op op, class T>
struct Scan : Unary<Known, Inner> {
  static constexpr bool translates = Numeric<T>;

  static constexpr int saving(bool /*packets*/) { return 15; }

  static auto shape(const auto& node) {
    const auto shape = shape_of(node.expression());
    without("scan", shape, Extents<1>{node.axis()});
    return shape;
  }
  static Id record(Recording& recording, const auto& node, Id x) {
    return recording.apply(op, dtype_for<T>, {x}, Extents<2>{node.axis(), node.exclusive()});
  }
};
template <class T, class X>
struct Rule<Eigen::TensorScanOp<internal::SumReducer<T>, X>> : Scan<Op::cumsum, T> {};
template <class T, class X>
struct Rule<Eigen::TensorScanOp<internal::ProdReducer<T>, X>> : Scan<Op::cumprod, T> {};

}  // namespace sinter::detail::eigen
