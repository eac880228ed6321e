// What each assignment operator means.
#pragma once

#include <sinter/detail/eigen/assign.hpp>

#include <functional>

namespace sinter::detail::eigen {

template <class T>
struct TargetOf {
  using type = NodeOf<T>;

  static type& find(T& target) { return static_cast<type&>(target); }
  static const auto& extend(const type& /*target*/, const auto& e) { return e; }
};

// `target.rowwise()` or `target.colwise()` takes a vector, as if it were repeated.
template <class X, int Direction>
struct TargetOf<Eigen::VectorwiseOp<X, Direction>> {
  using type = X;

  static X& find(Eigen::VectorwiseOp<X, Direction>& target) { return const_cast<X&>(target._expression()); }
  template <class E>
  static auto extend(const X& target, const E& e) {
    constexpr bool down = Direction == Eigen::Horizontal;
    static_assert((down ? E::MaxRowsAtCompileTime : E::MaxColsAtCompileTime) == 1,
                  "rowwise() takes a row vector, and colwise() a column vector");
    using Repeated = Eigen::Replicate<E, down ? X::RowsAtCompileTime : 1, down ? 1 : X::ColsAtCompileTime>;
    return Repeated(e, down ? target.rows() : 1, down ? 1 : target.cols());
  }
};

// `target.noalias()` is the target, since sinter sees for itself what overlaps.
template <class X, template <class> class Base>
struct TargetOf<Eigen::NoAlias<X, Base>> : TargetOf<X> {
  static X& find(Eigen::NoAlias<X, Base>& target) { return target.expression(); }
};

// It refers to its target, so it serves only within the expression that made it.
template <class T>
class LeftSide {
  static_assert(!std::is_const_v<T>, "the target is const");
  using Target = typename TargetOf<T>::type;
  using Scalar = ScalarOf<Target>;

 public:
  LeftSide(T& target, const Route& route) : target_(TargetOf<T>::find(target)), route_(route) {}

  template <Expression E>
  [[gnu::always_inline]] void operator=(E&& e) && {
    assign(route_, target_, source_of(node_of(e)));
    finish<E>();
  }
  template <Expression E>
  [[gnu::always_inline]] void operator+=(E&& e) && {
    update<E>(e, std::plus());
  }
  template <Expression E>
  [[gnu::always_inline]] void operator-=(E&& e) && {
    update<E>(e, std::minus());
  }
  template <Expression E>
  [[gnu::always_inline]] void operator*=(E&& e) && {
    if constexpr (std::is_base_of_v<Eigen::MatrixBase<Target>, Target>) {
      assign(route_, target_, target_ * node_of(e));
    } else {
      update<E>(e, std::multiplies());
    }
  }
  template <Expression E>
  [[gnu::always_inline]] void operator/=(E&& e) && {
    update<E>(e, std::divides());
  }

  [[gnu::always_inline]] void operator=(const Scalar& value) &&
    requires std::is_base_of_v<Eigen::ArrayBase<Target>, Target>
  {
    update_all(Target::PlainObject::Constant(target_.rows(), target_.cols(), value));
  }
  [[gnu::always_inline]] void operator+=(const Scalar& value) && { update_all(target_ + value); }
  [[gnu::always_inline]] void operator-=(const Scalar& value) && { update_all(target_ - value); }
  [[gnu::always_inline]] void operator*=(const Scalar& value) && { update_all(target_ * value); }
  [[gnu::always_inline]] void operator/=(const Scalar& value) && { update_all(target_ / value); }

 private:
  // All but a sparse, triangular, diagonal or permutation matrix.
  template <class E>
  static constexpr bool is_ordinary = Dense<E> || TensorLike<E>;

  template <class E>
  decltype(auto) source_of(const E& e) {
    if constexpr (is_ordinary<E>) {
      return TargetOf<T>::extend(target_, e);
    } else {
      require_fallback(signature_with<E>(), route_.settings);
      log_fallback(signature_with<E>());
      route_.run_batch();
      return Eigen::MatrixX<Scalar>(e);
    }
  }

  // A temporary array would be gone by the time the batch was run.
  template <class E>
  void finish() {
    using Node = NodeOf<std::remove_cvref_t<E>>;
    if (!is_ordinary<Node> || (Owner<Node> && !std::is_reference_v<E>)) route_.run_batch();
  }

  template <class E, class Combine>
  [[gnu::always_inline]] void update(const E& e, Combine combine) {
    const auto& given = source_of(node_of(e));
    const auto& source = oriented<Target>(given);
    const auto shape = shape_of(source);
    if (!same_extents(shape, shape_of(target_))) refuse_target_shape(shape, shape_of(target_));
    assign(route_, target_, combine(std::as_const(target_), source), source);
    finish<E>();
  }

  // `e` reads nothing but the target.
  template <class E>
  [[gnu::always_inline]] void update_all(const E& e) {
    assign(route_, target_, e, Eigen::Array<Scalar, 1, 1>::Constant(Scalar()));
  }

  Target& target_;
  Route route_;
};

}  // namespace sinter::detail::eigen
