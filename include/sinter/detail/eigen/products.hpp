// Matrix products and Tensor contractions.
#pragma once

#include <sinter/detail/eigen/tensor.hpp>

namespace sinter::detail::eigen {

template <class A, class B>
concept Multipliable = Numeric<ScalarOf<A>> && std::same_as<ScalarOf<A>, ScalarOf<B>>;

// Eigen computes a matrix product into a temporary, unless it is lazy or a small outer one.
template <class A, class B, int Option>
inline constexpr bool is_computed_beforehand =
    Option == Eigen::DefaultProduct &&
    int{internal::product_type<A, B>::value} != Eigen::LazyCoeffBasedProductMode;

// With a triangular, diagonal, sparse or complex matrix, for example.
template <class A, class B>
struct OtherProduct : Unknown {
  static constexpr Reads reads =
      is_computed_beforehand<A, B, Eigen::DefaultProduct> ? Reads::beforehand : Reads::unseen;
};

template <class A, class B, int Option>
struct DenseProduct : Known {
  static constexpr bool multiplies = true;
  static constexpr Reads reads = is_computed_beforehand<A, B, Option> ? Reads::beforehand : Reads::anywhere;

  static std::int64_t depth(const auto& node) { return node.lhs().cols(); }
  static auto operands(const auto& node, const auto& visit) {
    return visit(unscaled(node.lhs()), unscaled(node.rhs()));
  }
  static Id record(Recording& recording, const auto& node, Id a, Id b) {
    const Id product = recording.apply(Op::contract, result_of<A>, {a, b}, Extents<2>{1, 0});
    if constexpr (!has_factor<A> && !has_factor<B>) return product;
    const auto factor = static_cast<ScalarOf<A>>(factor_of(node.lhs()) * factor_of(node.rhs()));
    return recording.apply(Op::multiply, result_of<A>, {record_number(recording, factor), product});
  }

 private:
  // As in Eigen, `2 * a * b` scales the sums, and so reads `a` where it lies.
  template <class X>
  static constexpr bool has_factor = reads == Reads::beforehand && internal::blas_traits<X>::HasScalarFactor;

  template <class X>
  static decltype(auto) unscaled(const X& x) {
    if constexpr (has_factor<X>) {
      return internal::blas_traits<X>::extract(x);
    } else {
      return (x);
    }
  }
  template <class X>
  static ScalarOf<X> factor_of(const X& x) {
    if constexpr (has_factor<X>) {
      return internal::blas_traits<X>::extractScalarFactor(x);
    } else {
      return ScalarOf<X>(1);
    }
  }
};

template <class A, class B, int Option>
struct Rule<Eigen::Product<A, B, Option>>
    : std::conditional_t<Option == Eigen::DefaultProduct, OtherProduct<A, B>, Unknown> {};

template <class A, class B, int Option>
  requires Dense<std::remove_const_t<A>> && Dense<std::remove_const_t<B>> && Multipliable<A, B>
struct Rule<Eigen::Product<A, B, Option>> : DenseProduct<A, B, Option> {};

// Eigen may write a contraction straight into the target.
template <class Pairs, class A, class B>
struct Rule<Eigen::TensorContractionOp<Pairs, A, B, const Eigen::NoOpOutputKernel>> : Known {
  static constexpr bool translates = Multipliable<A, B>;
  static constexpr bool multiplies = true;
  static constexpr std::size_t count = internal::array_size<Pairs>::value;

  static auto operands(const auto& node, const auto& visit) {
    return visit(node.lhsExpression(), node.rhsExpression());
  }
  template <class E>
  static auto shape(const E& node) {
    const auto left = shape_of(node.lhsExpression());
    const auto right = shape_of(node.rhsExpression());
    const auto [left_axes, right_axes] = axes(node);
    Extents<rank_of<E>> shape{};
    const auto middle = std::ranges::copy(without("contract", left, left_axes), shape.begin()).out;
    std::ranges::copy(without("contract", right, right_axes), middle);
    for (std::size_t i = 0; i < count; ++i)
      if (left[left_axes[i]] != right[right_axes[i]])
        refuse_shape("contract", "the axes of each pair must have one extent", right, left);
    return shape;
  }
  static std::int64_t depth(const auto& node) {
    const auto left = shape_of(node.lhsExpression());
    std::int64_t terms = 1;
    for (const std::int64_t axis : axes(node).first) terms *= left[axis];
    return terms;
  }
  static Id record(Recording& recording, const auto& node, Id a, Id b) {
    const auto [left, right] = axes(node);
    Extents<2 * count> pairs{};
    for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = (i % 2 == 0 ? left : right)[i / 2];
    return recording.apply(Op::contract, result_of<A>, {a, b}, pairs);
  }

 private:
  static auto axes(const auto& node) {
    std::pair<Extents<count>, Extents<count>> both{};
    if constexpr (count > 0) {
      for (std::size_t i = 0; i < count; ++i) {
        both.first[i] = node.indices()[i].first;
        both.second[i] = node.indices()[i].second;
      }
    }
    return both;
  }
};

}  // namespace sinter::detail::eigen
