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

// Two passes over registers, of elements or of states. Measuring from one of them keeps the variance of equal
// elements at exactly zero.
State moments_of(Batches batches) {
  const Expr zero = batches[0].elements[0][0].real(0);
  const bool are_states = batches[0].elements[0].size() > 1;
  Expr origin = zero, count = zero;
  for (const Batch& batch : std::views::reverse(batches)) {
    Expr first = batch.elements.back()[0], more = zero.real(static_cast<double>(batch.elements.size()));
    if (are_states) more = zero;
    for (const State& element : std::views::reverse(batch.elements)) {
      first = are_states ? select(zero < element[2], element[0], first) : element[0];
      if (are_states) more = more + element[2];
    }
    origin = select(are_states ? batch.exists & (zero < more) : batch.exists, first, origin);
    count = select(batch.exists, count + more, count);
  }
  const auto sum_of = [&](auto add) {
    return fold({zero}, batches,
                [&](const State& sum, const State& element) { return State{add(sum[0], element)}; })[0];
  };
  const Expr total = sum_of([&](Expr sum, const State& element) {
    return are_states ? mad(element[0] - origin, element[2], sum) : sum + (element[0] - origin);
  });
  const Expr offset = total * (zero.real(1) / apply(Op::max, count, zero.real(1)));
  const Expr squares = sum_of([&](Expr sum, const State& element) {
    const Expr deviation = element[0] - origin - offset;
    return are_states ? mad(deviation * element[2], deviation, sum + element[1])
                      : mad(deviation, deviation, sum);
  });
  return {origin + offset, squares, count};
}

// One exponential for each element, and one to rescale the state. No term is over 1 and their sum is not
// under it, so rounding an exponent costs less than rounding the sum.
State with_exponentials(const State& state, Batches batches) {
  const Expr top = fold_values(state[0], batches, [](Expr a, Expr b) { return apply(Op::max, a, b); });
  const Expr zero = top.real(0), one = top.real(1);
  // Written as -|a|, an exponent's sign is plain to a back end.
  const auto weight = [&](Expr x) {
    const Expr distance = apply(Op::abs, x.dtype(), {(x - top) * x.real(std::numbers::log2e)});
    return apply(Op::exp2, x.dtype(), {apply(Op::neg, x.dtype(), {distance})});
  };
  const Expr total = fold_values(zero, batches, [&](Expr sum, Expr x) { return sum + weight(x); });
  // Beside an infinite maximum the rest does not count.
  return {top, select(top * zero == zero, mad(state[1] + one, weight(state[0]), total - one), zero)};
}

}  // namespace

State combine_all(Combiner combiner, const Batch& states) {
  if (combiner == Combiner::moments) return moments_of({&states, 1});
  State all = states.elements[0];
  for (const State& state : states.elements | std::views::drop(1)) all = accumulate(combiner, all, state);
  return all;
}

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
                    combiner == Combiner::moments ? moments_of(batches) : fold(empty, batches, step));
}

}  // namespace sinter::ir
