// The first half of fusion: which nodes are simply recomputed wherever they are read.
//
// The others are roots. A root is computed once, but it reaches memory only if one of its readers ends up in
// another kernel.
#pragma once

#include "ir/graph.hpp"
#include "ir/machine.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace sinter::ir {

struct Placement {
  enum class Kind : std::uint8_t { dead, inlined, root, memory };

  Kind kind = Kind::dead;
  std::string_view why = {};  // it is a root, if that was a choice
  // Bounds on a root's elements, once it has been surveyed.
  std::optional<Range> values = {};
};

std::vector<Placement> choose_roots(const Graph& graph, const Machine& machine, bool fuse);

}  // namespace sinter::ir
