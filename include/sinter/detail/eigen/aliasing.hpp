// Whether Eigen, left to run a statement, would read an element after overwriting it. Asking costs a few
// comparisons for each operand, where a temporary would cost an allocation and a copy.
#pragma once

#include <sinter/detail/eigen/walk.hpp>

namespace sinter::detail::eigen {

// Elements in memory. A Tensor counts as one column. All but the shape is in bytes.
struct Region {
  std::intptr_t first;
  std::int64_t itemsize;
  Extents<2> shape;
  Extents<2> strides;

  std::intptr_t begin() const {
    return first + std::min<std::int64_t>(span(0), 0) + std::min<std::int64_t>(span(1), 0);
  }
  std::intptr_t end() const {
    return first + std::max<std::int64_t>(span(0), 0) + std::max<std::int64_t>(span(1), 0) + itemsize;
  }
  std::int64_t span(int axis) const { return (shape[axis] - 1) * strides[axis]; }
};

// Like two blocks of one matrix that lie one above the other.
inline bool are_interleaved(const Region& a, const Region& b) {
  for (const int outer : {0, 1}) {
    const std::int64_t period = a.strides[outer], span_a = a.span(1 - outer), span_b = b.span(1 - outer);
    if (period <= 0 || b.strides[outer] != period || span_a < 0 || span_b < 0) continue;
    const std::int64_t gap = ((b.first - a.first) % period + period) % period;
    if (gap >= span_a + a.itemsize && period - gap >= span_b + b.itemsize) return true;
  }
  return false;
}

inline bool clash(const Region& written, const Region& read, bool in_step) {
  if (written.end() <= read.begin() || read.end() <= written.begin()) return false;
  if (in_step && written.first == read.first && written.itemsize == read.itemsize &&
      written.span(0) == read.span(0) && written.span(1) == read.span(1) &&
      written.shape[0] == read.shape[0] && written.shape[1] == read.shape[1])
    return false;
  return !are_interleaved(written, read);
}

// It must have elements.
template <Memory E>
Region region_of(const E& e) {
  constexpr std::int64_t itemsize = sizeof(ScalarOf<E>);
  const auto first = reinterpret_cast<std::intptr_t>(e.data());
  if constexpr (Dense<E>) {
    const auto [down, across] = memory_strides(e);
    return {first, itemsize, shape_of(e), {down * itemsize, across * itemsize}};
  } else {
    return {first, itemsize, {e.size(), 1}, {itemsize, 0}};
  }
}

// Whether `holds(region, in_step)` for any memory that the expression reads while its result is written.
template <bool Restarted = false, class E, class Predicate>
bool reads_any(const E& e, bool in_step, const Predicate& holds) {
  constexpr Reads reads = RuleOf<E>::reads;
  if constexpr (Memory<E>) {
    return e.size() > 0 && holds(region_of(e), in_step);
  } else if constexpr (reads == Reads::beforehand && !Restarted) {
    return false;
  } else if constexpr (reads == Reads::unseen || (reads == Reads::beforehand && !RuleOf<E>::translates)) {
    return true;
  } else {
    constexpr bool restarted = Restarted || restarts<E>;
    return RuleOf<E>::operands(e, [&](const auto&... operands) {
      return (reads_any<restarted>(operands, in_step && reads == Reads::in_step, holds) || ...);
    });
  }
}

struct ClashesWith {
  bool operator()(const Region& read, bool reads_in_step) const {
    return clash(written, read, writes_in_step && reads_in_step);
  }

  const Region& written;
  bool writes_in_step;
};

// With `Restarted`, what Eigen would read beforehand counts too.
template <bool Restarted = false, class Target, class E>
bool needs_temporary(const Target& target, const E& e) {
  return reads_any(target, true, [&](const Region& written, bool in_step) {
    return reads_any<Restarted>(e, true, ClashesWith{written, in_step});
  });
}

}  // namespace sinter::detail::eigen
