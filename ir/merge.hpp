// Whether two groups can be one kernel, and whether they should.
#pragma once

#include "ir/group.hpp"
#include "ir/machine.hpp"

#include <string_view>
#include <variant>

namespace sinter::ir {

using Refusal = std::string_view;

// One group that does the work of both, or why there is to be none. It does not ask whether a third group
// must run between them.
std::variant<Group, Refusal> merge(const Graph& graph, const Machine& machine, const Group& a,
                                   const Group& b);

}  // namespace sinter::ir
