// One turn of a scan: within each thread's run of neighbours, then across threads, then on top of all that
// earlier turns have seen.
#pragma once

#include "ir/lower/partial.hpp"
#include "ir/lower/workbench.hpp"

#include <span>

namespace sinter::ir {

// Turns the element at each point into the state up to and including it. `carries` has, for each row, the
// state before this turn, and gets the one after it. It may be in a wider type.
void scan_turn(Workbench& bench, const State& empty, std::span<const Point> points, std::span<State> elements,
               std::span<Partial* const> carries);

}  // namespace sinter::ir
