// A group is some roots laid over one set of axes: a kernel in the making.
#pragma once

#include "ir/graph.hpp"
#include "ir/kernel.hpp"

#include <optional>
#include <vector>

namespace sinter::ir {

// offset + strides . (the group's axes)
struct Affine {
  std::int64_t offset = 0;
  Extents strides = {};

  Index index() const;
  friend bool operator==(const Affine&, const Affine&) = default;
};

// A member's read of a root or an input.
struct Read {
  NodeId source;
  std::optional<Affine> where;  // nothing if it takes a division or an index
  Range reach;
};

struct Member {
  NodeId node;
  Affine point;  // which of the node's points it computes
  std::vector<Read> reads = {};
  int size = 0;  // how many values it takes
};

struct Group {
  // One root over its own axes. Its reads are still to be found.
  Group(const Graph& graph, NodeId root);
  Group() = default;

  // Replaces an axis by an outer one and, after it, an inner one of this extent.
  void split(int axis, std::int64_t inner);

  const Member* find(NodeId node) const;
  bool reduces() const;
  bool scans(const Graph& graph) const;
  // How often a row is gone through.
  int passes(const Graph& graph) const;
  // Whether neighbours in the largest array that is read lie in different rows.
  bool reduces_columns() const;
  bool along_row(const Member& member) const;
  // Whether it is a reduction down the columns, where the group's others go along the rows.
  bool crosses(const Graph& graph, const Member& member) const;
  bool crosses(const Graph& graph) const;
  // In such a group, whether it is known only once all rows are done.
  bool once_a_column(const Graph& graph, const Member& member) const;
  Region region(const Affine& affine) const;
  // Which element of its array a member makes, or for a write overwrites. It leaves out a scatter's indices.
  Affine element(const Graph& graph, const Member& member) const;

  std::vector<Axis> axes;
  std::vector<Member> members;  // in graph order
};

}  // namespace sinter::ir
