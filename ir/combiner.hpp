// A reduction is a tuple of state and a way to combine two such tuples, in any grouping.
#pragma once

#include "ir/expr.hpp"
#include "ir/support.hpp"

#include <cstdint>
#include <string_view>

namespace sinter::ir {

enum class Combiner : std::uint8_t {
  sum,
  prod,
  min,
  max,
  any,
  all,
  argmin,   // (value, position)
  argmax,   // (value, position)
  moments,  // (mean, sum of squared deviations, count)
  // (greatest element m, sum of exp(x - m) over the others)
  logsumexp,
  last,  // the only one for which the order matters
};

std::string_view name_of(Combiner combiner);

using State = SmallVector<Expr, 3>;

// Whether the state is one value, and combining is one operator.
bool is_simple(Combiner combiner);
// That operator.
Op operator_of(Combiner combiner);

// The state of one element, for a scan.
State as_state(Combiner combiner, State element);
Expr result_of(Combiner combiner, const State& state);

// Whether rounding errors pile up as elements are added one by one.
bool drifts(Combiner combiner);

// The state before any element. `operands` are the dtypes that `accumulate` will be given.
State identity(Emitter& emitter, Combiner combiner, std::span<const DType> operands);

// The same for a simple combiner.
Scalar identity_of(Combiner combiner, DType dtype);

// Adds another state, or one element, to a state. An element is a state too, but it is one value for
// `moments` and `logsumexp`, and for `sum` it may be the two factors of a product.
State accumulate(Combiner combiner, const State& state, const State& more);
// The same, where any position in `more` is past the state's.
State accumulate_later(Combiner combiner, const State& state, const State& more);

}  // namespace sinter::ir
