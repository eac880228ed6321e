// Whether a statement is too little work to repay a call into libsinter.
#pragma once

#include <sinter/eigen/walk.hpp>

namespace sinter::detail::eigen {

// What Eigen spends on `count` elements of the part that is translated, in additions.
template <class E>
double work_of(const E& e, double count) {
  if constexpr (Memory<E> || !Facts<E>::translates) {
    return count;
  } else {
    return RuleOf<E>::operands(e, [&](const auto&... operands) {
      [[maybe_unused]] const auto reads = [&](const auto& operand) -> double {
        if constexpr (RuleOf<E>::reads == Reads::beforehand) return count_of(shape_of(operand));
        if constexpr (RuleOf<E>::reduces)
          return count * count_of(shape_of(operand)) / std::max<std::int64_t>(count_of(shape_of(e)), 1);
        return count;
      };
      return ((count * RuleOf<E>::cost) + ... + eigen::work_of(operands, reads(operands)));
    });
  }
}

template <class Target, class E>
bool is_small(const E& e, std::int64_t count, const EigenDevice& settings) {
  if (settings.device != Device::cpu() || settings.options.min_size <= 0) return false;
  if constexpr (Facts<Target>::is_fixed && Facts<E>::is_fixed) return true;
  return work_of(e, count) < 4.0 * settings.options.min_size;
}

}  // namespace sinter::detail::eigen
