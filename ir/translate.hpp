// Turns a group's nodes, with all that is inlined into them, into the values of a kernel.
#pragma once

#include "ir/group.hpp"
#include "ir/inlining.hpp"
#include "ir/kernel.hpp"

#include <vector>

namespace sinter::ir {

// A group of one root, with its reads filled in, and its axes split wherever that spares a division.
Group survey(const Graph& graph, const std::vector<Placement>& placements, NodeId root);

// A member's value goes to this buffer.
struct Destination {
  NodeId member;
  Buffer buffer;
};

struct Translation {
  Kernel kernel;
  std::vector<NodeId> nodes;  // that it computes, in order
};

// The kernel loads node n from the buffer with id graph.home(n).
Translation translate(const Graph& graph, const std::vector<Placement>& placements, const Group& group,
                      std::span<const Destination> destinations);

// Memory that a plan allocates is aligned to this many bytes.
inline constexpr int fresh_alignment = 64;

Buffer buffer_of(const Graph& graph, NodeId node);

}  // namespace sinter::ir
