// Groups as kernels: first each root by itself, to learn what it reads, and at last each whole group.
#pragma once

#include "ir/group.hpp"
#include "ir/inlining.hpp"
#include "ir/kernel.hpp"
#include "ir/positions.hpp"

#include <vector>

namespace sinter::ir {

struct Survey {
  // Of the one root, with its reads filled in, and its axes split wherever that spares a division.
  Group group;
  std::optional<Range> values;
};

Survey survey(const Graph& graph, const std::vector<Placement>& placements, NodeId root);

// A member's value goes to this buffer.
struct Destination {
  NodeId member;
  Buffer buffer;
};

struct Translation {
  Kernel kernel;
  std::vector<NodeId> nodes;  // that it computes, in order
  std::vector<IndexHandling> indices;
};

// The kernel loads node n from the buffer with id graph.home(n).
Translation translate(const Graph& graph, const std::vector<Placement>& placements, const Group& group,
                      std::span<const Destination> destinations);

Buffer buffer_of(const Graph& graph, NodeId node);

}  // namespace sinter::ir
