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

// Positions settle ties, so the order in which states are combined does not matter. NaN beats any number.
State first_extreme(bool greatest, const State& a, const State& b) {
  const auto beats = [&](Expr x, Expr y) {
    if (!is_float(x.dtype())) return greatest ? y < x : x < y;
    return ~(greatest ? x <= y : y <= x) & (y == y);  // NOLINT(misc-redundant-expression)
  };
  const Expr take = beats(b[0], a[0]) | (~beats(a[0], b[0]) & (b[1] < a[1]));
  return {select(take, b[0], a[0]), select(take, b[1], a[1])};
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

}  // namespace

std::string_view name_of(Combiner combiner) {
  constexpr std::array names{"sum", "prod", "min", "max", "any", "all", "argmin", "argmax", "variance"};
  return names[static_cast<std::size_t>(combiner)];
}

int result_part(Combiner combiner) {
  return combiner == Combiner::argmin || combiner == Combiner::argmax || combiner == Combiner::moments ? 1
                                                                                                       : 0;
}

bool drifts(Combiner combiner) { return combiner == Combiner::sum || combiner == Combiner::moments; }

State identity(Emitter& emitter, Combiner combiner, std::span<const DType> operands) {
  const auto constant = [&](Scalar value) { return Expr{&emitter, emitter.constant(value)}; };
  const auto number = [&](int value) { return constant(Scalar::of_int(operands[0], value)); };
  switch (combiner) {
    case Combiner::sum:
    case Combiner::any: return {number(0)};
    case Combiner::prod:
    case Combiner::all: return {number(1)};
    case Combiner::min:
    case Combiner::max: return {constant(extreme(operands[0], combiner == Combiner::min))};
    case Combiner::argmin:
    case Combiner::argmax:
      return {constant(extreme(operands[0], combiner == Combiner::argmin)),
              constant(extreme(operands[1], true))};
    case Combiner::moments: return {number(0), number(0), number(0)};
  }
  internal_error("unknown combiner");
}

State accumulate(Combiner combiner, const State& state, const State& more) {
  switch (combiner) {
    case Combiner::sum: return {state[0] + more[0]};
    case Combiner::prod: return {state[0] * more[0]};
    case Combiner::min: return {apply(Op::min, state[0], more[0])};
    case Combiner::max: return {apply(Op::max, state[0], more[0])};
    case Combiner::any: return {state[0] | more[0]};
    case Combiner::all: return {state[0] & more[0]};
    case Combiner::argmin:
    case Combiner::argmax: return first_extreme(combiner == Combiner::argmax, state, more);
    case Combiner::moments:
      return more.size() == 1 ? add_to_moments(state, more[0]) : merge_moments(state, more);
  }
  internal_error("unknown combiner");
}

}  // namespace sinter::ir
