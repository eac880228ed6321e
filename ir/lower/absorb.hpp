// Adding all of a turn's elements to a reduction at once, which spares the costly part of a combiner.
#pragma once

#include "ir/lower/partial.hpp"

#include <span>

namespace sinter::ir {

// Elements that exist under one condition.
struct Batch {
  std::vector<State> elements;
  Expr exists;
};

// For states that all exist.
State combine_all(Combiner combiner, const Batch& states);

// `empty` is the combiner's identity. With `ascending`, positions only grow from the state's on.
State absorb(const Partial& partial, const State& empty, std::span<const Batch> batches, bool ascending);

}  // namespace sinter::ir
