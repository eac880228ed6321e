// Lays two groups over one set of axes, which are paired by their strides in the arrays that both touch.
#pragma once

#include "ir/group.hpp"

namespace sinter::ir {

// Nothing if their axes do not line up. It does not ask whether the result is a legal kernel.
std::optional<Group> align(const Graph& graph, Group a, Group b);

}  // namespace sinter::ir
