// Whether a kernel would repay the call. It is a guess from the expression's type and sizes, and a cautious
// one: a statement should never take noticeably longer than Eigen would.
#pragma once

#include <sinter/detail/eigen/walk.hpp>

namespace sinter::detail::eigen {

// Evaluating a part first costs a store and a load. With little else to do that made a statement 3 times
// slower.
inline constexpr int fallback_loss = 16;

// On each term of a product.
inline constexpr double product_saving = 1.0 / 8;

struct Estimate {
  // The most elements that any part goes through.
  double elements = 0;
  // The sum of each node's `saving` for each of its elements.
  double saving = 0;
};

template <class E, class Host = Eigen::DefaultDevice>
consteval bool uses_packets() {
  if constexpr (Dense<E>) {
    return (internal::evaluator<E>::Flags & Eigen::PacketAccessBit) != 0;
  } else {
    return Eigen::TensorEvaluator<const E, Host>::PacketAccess;
  }
}

// Adds what it takes Eigen to compute `count` elements of `e`, in a loop that has packets or not and is
// started so many times.
template <bool Packets, class E>
void add_to(Estimate& estimate, const E& e, double count, double starts) {
  using Its = RuleOf<E>;
  estimate.elements = std::max(estimate.elements, count);
  if constexpr (!Facts<E>::translates) {
    if (Its::reads != Reads::beforehand) estimate.saving -= count * fallback_loss;
  } else {
    if constexpr (Its::saving(Packets) != 0) estimate.saving += count * Its::saving(Packets);
    Its::operands(e, [&]<class... Operands>(const Operands&... operands) {
      if constexpr (Its::multiplies) {
        const double sums = Its::reads == Reads::beforehand ? starts * count_of(shape_of(e)) : count;
        estimate.saving += sums * Its::depth(e) * product_saving;
      }
      if constexpr (Its::reads == Reads::beforehand || Its::multiplies) {
        (add_to<uses_packets<Operands>()>(estimate, operands, starts * count_of(shape_of(operands)), starts),
         ...);
      } else if constexpr (Its::reduces) {
        const double share = count / std::max<std::int64_t>(count_of(shape_of(e)), 1);
        (add_to<uses_packets<Operands>()>(estimate, operands, share * count_of(shape_of(operands)),
                                          restarts<E> ? count : starts),
         ...);
      } else {
        (add_to<Packets>(estimate, operands, count, starts), ...);
      }
    });
  }
}

template <class Target, class E>
bool is_worth_fusing(const E& e, std::int64_t count, const EigenDevice& settings) {
  if (settings.device != Device::cpu() || settings.options.min_size <= 0) return true;
  if constexpr (Facts<Target>::is_fixed && Facts<E>::is_fixed) return false;
  Estimate estimate;
  add_to<uses_packets<E>()>(estimate, e, count, 1);
  // Each node takes time to record, so a long expression must save more.
  constexpr double share = 16.0 / std::max(8 + Facts<E>::nodes, 16);
  return estimate.elements + estimate.saving * share >= settings.options.min_size;
}

}  // namespace sinter::detail::eigen
