// The states of reductions and scans while they are under way.
#pragma once

#include "ir/combiner.hpp"

#include <vector>

namespace sinter::ir {

struct Partial {
  Combiner combiner;
  State state;
};

using Partials = std::vector<Partial>;

template <class Change>
State each_part(State state, Change change) {
  for (Expr& part : state) part = change(part);
  return state;
}

inline State select(Expr condition, State a, const State& b) {
  for (std::size_t k = 0; k < a.size(); ++k) a[k] = select(condition, a[k], b[k]);
  return a;
}

// In the dtypes of another state.
inline State cast_like(State state, const State& other) {
  for (std::size_t k = 0; k < state.size(); ++k) state[k] = cast(state[k], other[k].dtype());
  return state;
}

inline bool drifts(const Partial& partial) {
  return drifts(partial.combiner) && is_float(partial.state[0].dtype());
}

// In float64, for those that drift.
inline Partials widened(Partials partials) {
  for (Partial& partial : partials)
    if (drifts(partial))
      partial.state = each_part(partial.state, [](Expr part) { return cast(part, DType::float64); });
  return partials;
}

inline Partials merged(Partials totals, const Partials& more) {
  for (std::size_t i = 0; i < totals.size(); ++i)
    totals[i].state =
        accumulate(totals[i].combiner, totals[i].state, cast_like(more[i].state, totals[i].state));
  return totals;
}

// What a pass carries from turn to turn. Each list goes by row, and then by value.
struct Running {
  Partials reductions;
  Partials scans;

  std::vector<Expr> flattened() const {
    std::vector<Expr> parts;
    for (const Partials* partials : {&reductions, &scans})
      for (const Partial& partial : *partials)
        parts.insert(parts.end(), partial.state.begin(), partial.state.end());
    return parts;
  }

  Running with_parts(const std::vector<Expr>& parts) const {
    Running result = *this;
    auto next = parts.begin();
    for (Partials* partials : {&result.reductions, &result.scans})
      for (Partial& partial : *partials)
        for (Expr& part : partial.state) part = *next++;
    return result;
  }
};

}  // namespace sinter::ir
