// Goes through a whole expression: to learn from its type what can be translated, and to record it.
#pragma once

#include <sinter/detail/eigen/products.hpp>
#include <sinter/detail/eigen/tensor_views.hpp>
#include <sinter/views.hpp>

namespace sinter::detail::eigen {

// The type that Eigen builds expressions from, of which `e` may be a subclass.
template <class E>
const E& node_of(const Eigen::EigenBase<E>& e) {
  return static_cast<const E&>(e);
}
template <class E>
const E& node_of(const Eigen::TensorBase<E, Eigen::ReadOnlyAccessors>& e) {
  return static_cast<const E&>(e);
}

template <class T>
concept Expression = requires(const T& e) { node_of(e); };
template <Expression T>
using NodeOf = std::remove_cvref_t<decltype(node_of(std::declval<const T&>()))>;

template <class E>
concept Memory = DenseMemory<E> || TensorMemory<E>;

// It holds its elements, and so they are on the host.
template <class E>
concept Owner = std::is_base_of_v<Eigen::PlainObjectBase<E>, E> ||
                (TensorMemory<E> && !requires { typename E::StoragePointerType; });

template <class E>
consteval bool is_owned() {
  if constexpr (requires(const E& e) { e.nestedExpression(); }) {
    return is_owned<std::remove_cvref_t<decltype(std::declval<const E&>().nestedExpression())>>();
  } else {
    return Owner<E>;
  }
}

template <class E>
consteval bool has_fixed_size() {
  if constexpr (Dense<E>) {
    return E::SizeAtCompileTime != Eigen::Dynamic;
  } else {
    return !TensorMemory<E> || requires { E::Dimensions::total_size; };
  }
}

struct Leaf : View {
  static constexpr Reads reads = Reads::in_step;

  template <class E>
  static Id record(Recording& recording, const E& e) {
    if (is_owned<E>() && recording.settings.device != Device::cpu())
      refuse_host_memory(recording.settings.device);
    const auto shape = shape_of(e);
    return recording.memory(count_of(shape) == 0 ? nullptr : e.data(), result_of<E>, shape, strides_of(e));
  }
};

template <class E>
using RuleOf = std::conditional_t<Memory<E>, Leaf, Rule<E>>;

// An Array's reduction starts its operand afresh for each result, the parts that come `beforehand` too.
template <class E>
inline constexpr bool restarts = Dense<E> && RuleOf<E>::reduces;

template <class T>
constexpr const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

template <class... Operands>
struct OperandTypes {};

struct FindOperandTypes {
  template <class... Operands>
  OperandTypes<Operands...> operator()(const Operands&... /*operands*/) const {
    return {};
  }
};

template <class E, class = decltype(RuleOf<E>::operands(std::declval<const E&>(), FindOperandTypes{}))>
struct Facts;

template <class E, class... Operands>
struct Facts<E, OperandTypes<Operands...>> {
  static constexpr bool has_scalars = AnyScalar<ScalarOf<E>> && (AnyScalar<ScalarOf<Operands>> && ...);
  // Nothing in it is left to Eigen.
  static constexpr bool is_complete =
      has_scalars && RuleOf<E>::translates && (Facts<Operands>::is_complete && ...);
  // The node itself is translated. If not, Eigen evaluates it with all that is below it.
  static constexpr bool translates =
      is_complete || (has_scalars && RuleOf<E>::translates && !RuleOf<E>::skips);
  static constexpr bool is_target = is_complete && RuleOf<E>::is_view && (Facts<Operands>::is_target && ...);
  static constexpr bool has_product = RuleOf<E>::multiplies || (Facts<Operands>::has_product || ...);
  static constexpr int nodes = (1 + ... + Facts<Operands>::nodes);
  static constexpr bool is_fixed = has_fixed_size<E>() && (Facts<Operands>::is_fixed && ...);

  // Why it is not complete, or else the node itself.
  static const char* culprit() {
    if constexpr (!AnyScalar<ScalarOf<E>>) {
      return signature_with<ScalarOf<E>>();
    } else if constexpr (!(Facts<Operands>::is_complete && ...) && (RuleOf<E>::translates || !has_scalars)) {
      const char* found = nullptr;
      ((found = found == nullptr && !Facts<Operands>::is_complete ? Facts<Operands>::culprit() : found), ...);
      return found;
    } else if constexpr (requires { typename RuleOf<E>::Culprit; }) {
      return signature_with<typename RuleOf<E>::Culprit>();
    } else {
      return signature_with<E>();
    }
  }
};

inline void require_fallback(const char* culprit, const EigenDevice& settings) {
  if (!settings.options.fallback || settings.device != Device::cpu()) refuse_fallback(culprit, settings);
}

template <class E>
struct PlainFor {
  using type = typename E::PlainObject;
};
template <TensorLike E>
struct PlainFor<E> {
  using type = Eigen::Tensor<ScalarOf<E>, rank_of<E>, is_column_major<E> ? Eigen::ColMajor : Eigen::RowMajor,
                             typename internal::traits<E>::Index>;
};
// The type that can hold the values of an expression.
template <class E>
using Plain = typename PlainFor<E>::type;

template <class Type, class T>
auto tensor_map(T* data, const Extents<rank_of<Type>>& shape) {
  using Map = Eigen::TensorMap<Type, Eigen::Unaligned, Eigen::MakePointer>;
  return std::apply([&](auto... extents) { return Map(data, static_cast<typename Map::Index>(extents)...); },
                    shape);
}

// Has Eigen evaluate the expression into pooled memory, which spares a large one its page faults.
template <class E>
Tensor evaluate_by_eigen(const E& e, Recording::Purpose purpose) {
  auto shape = shape_of(e);
  const Tensor memory = empty({count_of(shape)}, result_of<E>);
  auto* const data = static_cast<ScalarOf<E>*>(const_cast<void*>(memory.data()));
  const bool needs_values = purpose == Recording::Purpose::run;
  if (needs_values) log_fallback(Facts<E>::culprit());
  bool is_row_major = false;
  if constexpr (Dense<E>) {
    is_row_major = Plain<E>::IsRowMajor;
    if (needs_values) Eigen::Map<Plain<E>>(data, e.rows(), e.cols()).matrix().noalias() = e.matrix();
  } else {
    is_row_major = !is_column_major<E>;
    if (needs_values) tensor_map<Plain<E>>(data, shape) = e;
  }
  if (is_row_major) return reshape(memory, shape);
  std::ranges::reverse(shape);
  return transpose(reshape(memory, shape));
}

template <class E>
Id record(Recording& recording, const E& e) {
  if constexpr (Facts<E>::translates) {
    return RuleOf<E>::operands(e, [&](const auto&... operands) {
      // Braces, so that the order is the same under every compiler.
      return std::apply([&](auto... ids) { return RuleOf<E>::record(recording, e, ids...); },
                        std::array<Id, sizeof...(operands)>{eigen::record(recording, operands)...});
    });
  } else {
    return recording.input(evaluate_by_eigen(e, recording.purpose));
  }
}

}  // namespace sinter::detail::eigen
