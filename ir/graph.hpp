// A graph is a list of dense arrays in program order, each computed from earlier ones.
//
// There are no view nodes. A node's elements are numbered row-major over its extents, and it reads each
// operand through strides, which express broadcasts, transposes, slices, flips and reshapes alike.
#pragma once

#include "ir/combiner.hpp"
#include "ir/fault_kind.hpp"
#include "ir/index.hpp"
#include "ir/op.hpp"
#include "ir/region.hpp"
#include "ir/scalar.hpp"
#include "ir/support.hpp"

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace sinter::ir {

using NodeId = int;

// At a point of its reader's extents, the element offset + strides . point of `node`.
struct Access {
  NodeId node = -1;
  std::int64_t offset = 0;
  Extents strides = {};

  friend bool operator==(const Access&, const Access&) = default;
};

struct IndexRules {
  FaultKind operation;
  bool check_bounds = true;
  bool wrap = true;

  // The valid indices into an axis of this extent.
  Range allowed(std::int64_t extent) const { return {wrap ? -extent : 0, extent - 1}; }
  friend bool operator==(IndexRules, IndexRules) = default;
};

// An axis of a node's first operand, along which another operand gives the position.
struct IndexedAxis {
  std::int64_t extent;
  std::int64_t stride;
  IndexRules rules;

  friend bool operator==(const IndexedAxis&, const IndexedAxis&) = default;
};

enum class NodeKind : std::uint8_t {
  input,     // memory, bound to argument word `number`
  scalar,    // one value, passed in argument word `number`
  constant,  // the value whose bits are `number`
  iota,      // element i is i
  blank,     // fresh memory, for writes to fill
  map,       // `op` of the operands
  join,      // operand k supplies the coordinates of axis `number` from ends[k - 1] up to ends[k]
  reduce,    // `combiner` over all axes but the first `number`; a sum of two operands sums their products
  scan,      // `combiner` over the points up to and including this one along axis `number`
  gather,    // operands[0], at the indexed positions
  // The array operands[0], changed in place: the elements that this access reaches become operands[1].
  // No later node reads the old array. With indexed axes it is a scatter, whose values go through `combiner`.
  write,
  scatter,  // such a write into a copy, which `Graph::add_scatter` makes
  // The host's `function` of all operands but the last, which is the same value for devices that lack it.
  function,
  // Result `number` of `call`. A write may be one too, and then has its array before the call's operands.
  call,
};

struct HostCall;
struct HostFunction;

struct Node {
  NodeKind kind = NodeKind::constant;
  DType dtype = DType::float32;
  Op op = Op::add;
  Combiner combiner = Combiner::sum;
  int alignment = 0;  // of an input, in bytes
  std::int64_t number = 0;
  Extents extents = {};  // none is zero
  std::vector<Access> operands = {};
  std::vector<std::int64_t> ends = {};    // of the pieces of a join; for a call, the lengths of its operands
  std::vector<IndexedAxis> indexed = {};  // the last operands are their indices
  std::shared_ptr<const HostCall> call = {};
  std::shared_ptr<const HostFunction> function = {};

  // Whether it has a value without being computed or stored.
  bool is_formula() const {
    return kind == NodeKind::scalar || kind == NodeKind::constant || kind == NodeKind::iota;
  }
  bool is_computed() const { return !operands.empty(); }
  bool multiplies() const {
    return kind == NodeKind::reduce && combiner == Combiner::sum && operands.size() == 2;
  }
  // Whether it multiplies matrices: both of its operands are read many times over.
  bool multiplies_matrices() const;
  bool scatters() const { return !indexed.empty() && kind != NodeKind::gather; }
  std::size_t first_index() const { return operands.size() - indexed.size(); }
  std::int64_t points() const { return product(extents); }
  // How many points make one element.
  std::int64_t reduced_points() const;
  // How many points read this operand.
  std::int64_t points_reading(std::size_t operand) const;
  // The elements of it that they may read.
  Region region(std::size_t operand) const;
  // About its first operand, which has this many elements.
  bool reaches_all_in_order(std::int64_t elements) const;
  bool is_plain_copy(DType source, std::int64_t source_elements) const;
  std::string_view name() const;

  friend bool operator==(const Node&, const Node&) = default;
};

// Drops axes of extent 1 and merges those that every operand steps through as one, so that a node looks the
// same whatever the rank of the tensors that it came from.
void coalesce(Node& node);

class Graph {
 public:
  // Gives an equal earlier node if there is one, unless this one is to be overwritten.
  NodeId add(Node node, bool overwritten = false);

  // Its base has this many elements. One that nothing else reads need not be copied, if it was added as
  // overwritten.
  NodeId add_scatter(Node scatter, std::int64_t elements, bool base_is_spare);

  // Promises more about the address of an input. For a finished graph.
  void assume_alignment(NodeId input, int bytes) { nodes_[input].alignment = bytes; }

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  // The node in whose memory this one lies: itself, unless it is a write or is computed in place.
  NodeId home(NodeId id) const { return homes_[id]; }
  std::int64_t elements(NodeId id) const;
  std::int64_t bytes(NodeId id) const { return elements(id) * bytes_of(nodes_[id].dtype); }

  // Where an output copies a result over all of an input, the result is computed in that memory instead: if
  // nothing reads the input, or if the result is the input after some writes. For a finished graph.
  void compute_results_in_place();

  // Drops what a device does not need of each of the host's functions: the function, or its stand-in.
  void choose_functions(bool is_gpu);

  // Equal for graphs that compute the same thing in the same way.
  void append_to(Key& key) const;

  // Computed nodes. Each gets memory of its own, but for a write to an input.
  std::vector<NodeId> outputs;

 private:
  NodeId append(Node node);
  NodeId add_copy(Access source, Extents extents);
  NodeId add_write(Node write);
  NodeId add_call(Node result);
  void read_through_writes(Node& node) const;

  NodeId assemble(const Node& join);

  std::vector<Node> nodes_;
  std::vector<NodeId> homes_;
  Interner interner_;
};

}  // namespace sinter::ir
