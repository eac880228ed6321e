#include "ir/lower/absorb.hpp"

#include <numbers>
#include <ranges>

namespace sinter::ir {
namespace {

using Batches = std::span<const Batch>;

template <class Step>
State fold(State state, Batches batches, Step step) {
  for (const Batch& batch : batches) {
    State next = state;
    for (const State& element : batch.elements) next = step(next, element);
    state = select(batch.exists, next, state);
  }
  return state;
}

template <class Step>
Expr fold_values(Expr start, Batches batches, Step step) {
  return fold({start}, batches,
              [&](const State& state, const State& element) { return State{step(state[0], element[0])}; })[0];
}

// Two passes over registers. Measuring from an element keeps the variance of equal ones at exactly zero.
State moments_of(Batches batches, Expr zero) {
  Expr origin = zero, count = zero;
  for (const Batch& batch : std::views::reverse(batches)) {
    origin = select(batch.exists, batch.elements[0][0], origin);
    count = select(batch.exists, count + zero.real(static_cast<double>(batch.elements.size())), count);
  }
  const Expr total = fold_values(zero, batches, [&](Expr sum, Expr x) { return sum + (x - origin); });
  const Expr offset = total * (zero.real(1) / apply(Op::max, count, zero.real(1)));
  const Expr squares = fold_values(zero, batches, [&](Expr sum, Expr x) {
    const Expr deviation = x - origin - offset;
    return mad(deviation, deviation, sum);
  });
  return {origin + offset, squares, count};
}

// One exponential for each element, and one to rescale the state. No term is over 1 and their sum is not
// under it, so rounding an exponent costs less than rounding the sum.
State with_exponentials(const State& state, Batches batches) {
  const Expr top = fold_values(state[0], batches, [](Expr a, Expr b) { return apply(Op::max, a, b); });
  const Expr zero = top.real(0), one = top.real(1);
  const Expr shift = select(top * zero == zero, top, zero);  // infinities have no difference
  const auto weight = [&](Expr x) {
    return apply(Op::exp2, x.dtype(), {(x - shift) * x.real(std::numbers::log2e)});
  };
  const Expr total = fold_values(zero, batches, [&](Expr sum, Expr x) { return sum + weight(x); });
  return {top, mad(state[1] + one, weight(state[0]), total - one)};
}

}  // namespace

State absorb(const Partial& partial, const State& empty, Batches batches, bool ascending) {
  const Combiner combiner = partial.combiner;
  const auto step = [&](const State& state, const State& element) {
    return ascending ? accumulate_later(combiner, state, element) : accumulate(combiner, state, element);
  };
  const bool are_states = batches[0].elements[0].size() > 1;
  if (combiner == Combiner::logsumexp && !are_states) return with_exponentials(partial.state, batches);
  if (!drifts(partial) || (batches.size() == 1 && batches[0].elements.size() == 1))
    return fold(partial.state, batches, step);
  // A sum of the turn's own keeps the chains of additions short.
  return accumulate(combiner, partial.state,
                    combiner == Combiner::moments && !are_states ? moments_of(batches, empty[0])
                                                                 : fold(empty, batches, step));
}

}  // namespace sinter::ir
