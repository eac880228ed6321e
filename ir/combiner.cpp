#include "ir/combiner.hpp"

#include <array>
#include <limits>

namespace sinter::ir {
namespace {

Scalar extreme(DType dtype, bool greatest) {
  if (is_float(dtype))
    return Scalar::of_float(dtype, (greatest ? 1 : -1) * std::numeric_limits<double>::infinity());
  return Scalar::of_int(dtype, greatest ? highest(dtype) : lowest(dtype));
}

// NaN beats any number.
Expr beats(Combiner combiner, Expr x, Expr y) {
  const bool greatest = combiner == Combiner::argmax;
  if (!is_float(x.dtype())) return greatest ? y < x : x < y;
  return ~(greatest ? x <= y : y <= x) & (y == y);  // NOLINT(misc-redundant-expression)
}

// Positions settle ties, so the order in which states are combined does not matter.
State first_extreme(Combiner combiner, const State& a, const State& b) {
  const Expr take = beats(combiner, b[0], a[0]) | (~beats(combiner, a[0], b[0]) & (b[1] < a[1]));
  return {select(take, b[0], a[0]), select(take, b[1], a[1])};
}

Expr add_product(Expr sum, const State& factors) {
  return is_float(sum.dtype()) ? mad(factors[0], factors[1], sum) : sum + factors[0] * factors[1];
}

// Welford's update.
State add_to_moments(const State& state, Expr x) {
  const Expr count = state[2] + x.real(1);
  const Expr deviation = x - state[0];
  const Expr mean = mad(deviation, x.real(1) / count, state[0]);
  return {mean, mad(deviation, x - mean, state[1]), count};
}

// Chan's formula, ordered so that an empty side multiplies by zero before anything can overflow.
State merge_moments(const State& a, const State& b) {
  const Expr count = a[2] + b[2];
  const Expr gap = b[0] - a[0];
  const Expr shift = gap * (b[2] / apply(Op::max, count, count.real(1)));
  return {a[0] + shift, mad(shift * a[2], gap, a[1] + b[1]), count};
}

// Leaving the greatest out of the sum keeps the digits of a small rest. Equal infinities have no difference.
State merge_exponentials(const State& a, const State& b) {
  const Expr b_leads = a[0] < b[0];
  const Expr gap = select(b_leads, a[0] - b[0], b[0] - a[0]);
  const Expr scale = apply(Op::exp, gap.dtype(), {select(a[0] == b[0], gap.real(0), gap)});
  const Expr trailing = select(b_leads, a[1], b[1]);
  return {apply(Op::max, a[0], b[0]), mad(trailing + gap.real(1), scale, select(b_leads, b[1], a[1]))};
}

}  // namespace

std::string_view name_of(Combiner combiner) {
  constexpr std::array names{"sum",    "prod",   "min",      "max",       "any", "all",
                             "argmin", "argmax", "variance", "logsumexp", "set"};
  return names[static_cast<std::size_t>(combiner)];
}

bool is_simple(Combiner combiner) { return combiner <= Combiner::all; }

Op operator_of(Combiner combiner) {
  constexpr std::array operators{Op::add, Op::mul, Op::min, Op::max, Op::bit_or, Op::bit_and};
  ensure(is_simple(combiner), "a combiner with several parts was taken for one operator");
  return operators[static_cast<std::size_t>(combiner)];
}

State as_state(Combiner combiner, State element) {
  if (combiner == Combiner::logsumexp && element.size() == 1) element.push_back(element[0].real(0));
  return element;
}

Expr result_of(Combiner combiner, const State& state) {
  if (combiner == Combiner::logsumexp) return state[0] + apply(Op::log1p, state[1].dtype(), {state[1]});
  return state[is_simple(combiner) ? 0 : 1];
}

bool drifts(Combiner combiner) {
  return combiner == Combiner::sum || combiner == Combiner::moments || combiner == Combiner::logsumexp;
}

Scalar identity_of(Combiner combiner, DType dtype) {
  if (combiner == Combiner::min || combiner == Combiner::max)
    return extreme(dtype, combiner == Combiner::min);
  ensure(is_simple(combiner), "a combiner has no one identity");
  return Scalar::of_int(dtype, combiner == Combiner::prod || combiner == Combiner::all ? 1 : 0);
}

State identity(Emitter& emitter, Combiner combiner, std::span<const DType> operands) {
  const auto part = [&](Combiner like, std::size_t operand = 0) {
    return Expr{&emitter, emitter.constant(identity_of(like, operands[operand]))};
  };
  switch (combiner) {
      // If no element beats these, all are equal, and the first is the answer.
    case Combiner::argmin: return {part(Combiner::min), part(Combiner::sum, 1)};
    case Combiner::argmax: return {part(Combiner::max), part(Combiner::sum, 1)};
    case Combiner::moments: return {part(Combiner::sum), part(Combiner::sum), part(Combiner::sum)};
    case Combiner::logsumexp: return {part(Combiner::max), part(Combiner::sum)};
    default: return {part(combiner)};
  }
}

State accumulate(Combiner combiner, const State& state, const State& more) {
  switch (combiner) {
    case Combiner::argmin:
    case Combiner::argmax: return first_extreme(combiner, state, more);
    case Combiner::moments:
      return more.size() == 1 ? add_to_moments(state, more[0]) : merge_moments(state, more);
    case Combiner::logsumexp: return merge_exponentials(state, as_state(combiner, more));
    case Combiner::sum: return {more.size() == 1 ? state[0] + more[0] : add_product(state[0], more)};
    case Combiner::last: return more;
    default: return {apply(operator_of(combiner), state[0], more[0])};
  }
}

State accumulate_later(Combiner combiner, const State& state, const State& more) {
  if (combiner != Combiner::argmin && combiner != Combiner::argmax) return accumulate(combiner, state, more);
  const Expr take = beats(combiner, more[0], state[0]);
  return {select(take, more[0], state[0]), select(take, more[1], state[1])};
}

}  // namespace sinter::ir
