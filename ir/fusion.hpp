// Cuts a graph into kernels.
#pragma once

#include "ir/graph.hpp"
#include "ir/kernel.hpp"
#include "ir/machine.hpp"
#include "ir/positions.hpp"

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace sinter::ir {

// Why a kernel reads a node from memory rather than computing it.
struct Cut {
  NodeId source;
  std::string_view why_stored;  // may be empty
  std::string_view why_apart;
};

// A call of the host's kernel, and where its arguments are.
struct PlacedCall {
  struct Place {
    int buffer = -1;
    std::int64_t offset = 0;  // in elements
    int slot = -1;            // of a scalar that is one of the plan's arguments
    Scalar value = {};        // its dtype, and for a constant its bits
  };

  std::shared_ptr<const HostCall> call;
  std::vector<Place> places;  // for each binding
};

struct FusedKernel {
  Kernel kernel;
  std::vector<NodeId> nodes;
  std::vector<IndexHandling> indices;
  std::vector<Cut> cuts;
  // If set, `kernel` has its buffers and nothing else.
  std::optional<PlacedCall> call = {};
};

struct Fusion {
  // In an order that they can run in. A buffer's id is the node at home in it, or is past the graph's size.
  std::vector<FusedKernel> kernels;
  // The buffer of each of the graph's outputs.
  std::vector<int> outputs;
  int buffer_ids = 0;
};

Fusion fuse(const Graph& graph, const Machine& machine, bool enabled);

}  // namespace sinter::ir
