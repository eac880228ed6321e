// Combines the partial states of a row that lanes, threads and blocks hold, always in the same order.
#pragma once

#include "ir/lower/partial.hpp"
#include "ir/lower/workbench.hpp"

#include <span>

namespace sinter::ir {

// Afterwards every thread of a row holds the same, complete states.
void combine_across_row(Workbench& bench, std::span<Partial> partials);

}  // namespace sinter::ir
