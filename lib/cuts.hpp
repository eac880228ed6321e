// Where a lazy program stops to store what it has, so that a long loop stays cheap to plan and to repeat.
#pragma once

#include "lib/program.hpp"

#include <vector>

namespace sinter::lib {

// The end of each piece. The turns of a loop are cut at the same place, so their pieces share one plan.
std::vector<int> cut_into_pieces(const Program& program);

// A loop that reads something of its state each turn, but never the state itself, would compute an ever
// longer chain from its start. This marks such a state as wanted, and says whether there was one.
bool keep_loop_state(Program& program);

}  // namespace sinter::lib
