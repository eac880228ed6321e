// What must be said about each kind of node in an Eigen expression.
#pragma once

#include <sinter/detail/eigen/recording.hpp>

#include <Eigen/Core>

#include <type_traits>

#if !EIGEN_VERSION_AT_LEAST(3, 4, 0)
#error "<sinter/eigen.hpp> needs Eigen 3.4 or later"
#endif

namespace sinter::detail::eigen {

namespace internal = Eigen::internal;

template <class E>
using ScalarOf = std::remove_const_t<typename internal::traits<E>::Scalar>;

template <class T>
using ElementFor = std::conditional_t<OneOf<T, Eigen::half>, Float16,
                                      std::conditional_t<OneOf<T, Eigen::bfloat16>, BFloat16, T>>;

template <class T>
concept AnyScalar = Element<ElementFor<T>>;
template <class T>
concept Numeric = AnyScalar<T> && !OneOf<T, bool>;
template <class T>
concept Floating = AnyScalar<T> && !std::integral<T>;
template <class T>
concept Whole = Numeric<T> && std::integral<T>;

template <AnyScalar T>
inline constexpr DType dtype_for = sinter::dtype_of<ElementFor<T>>;
template <class E>
inline constexpr DType result_of = dtype_for<ScalarOf<E>>;

template <class T>
Id record_number(Recording& recording, T value, Integers shape = {}) {
  using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  return recording.number(static_cast<Wide>(value), dtype_for<T>, shape);
}

template <std::size_t N>
using Extents = std::array<std::int64_t, N>;

template <std::size_t N>
std::int64_t count_of(const Extents<N>& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

// std::array's == is a call to memcmp, which is too slow beside a tiny statement.
template <std::size_t N>
bool same_extents(const Extents<N>& a, const Extents<N>& b) {
  for (std::size_t axis = 0; axis < N; ++axis)
    if (a[axis] != b[axis]) return false;
  return true;
}

// How a node reads memory when Eigen itself runs the statement.
enum class Reads : std::uint8_t {
  in_step,     // for each element, that same element of its operands
  anywhere,    // any element of its operands
  beforehand,  // all that it needs before the first write
  unseen,      // perhaps memory that is none of its operands
};

// The defaults describe a node about which nothing is known. A rule for one that translates also has
// `record(recording, node, id of each operand...)`.
struct Unknown {
  static constexpr bool translates = false;
  static constexpr Reads reads = Reads::unseen;
  // Eigen computes only some elements of the operands, and computing the rest might not be safe.
  static constexpr bool skips = false;
  // Each element is made from many.
  static constexpr bool reduces = false;
  // It is a product of two operands, and its rule has `depth(node)`: the terms in each element.
  static constexpr bool multiplies = false;
  // It can be assigned into if its operands can.
  static constexpr bool is_view = false;

  // What a kernel saves on one element, against a loop of Eigen's that has packets or not. The unit is the
  // saving on a whole statement of plain arithmetic, where only threads help.
  static constexpr int saving(bool /*packets*/) { return 0; }

  // Gives `visit(operand...)`.
  static auto operands(const auto& /*node*/, const auto& visit) { return visit(); }
};

struct Known : Unknown {
  static constexpr bool translates = true;
  static constexpr Reads reads = Reads::anywhere;
};

struct View : Known {
  static constexpr bool is_view = true;
};

template <class E>
struct Rule : Unknown {};

}  // namespace sinter::detail::eigen
