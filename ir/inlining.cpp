#include "ir/inlining.hpp"

#include "ir/float8.hpp"
#include "ir/host_code.hpp"

#include <algorithm>
#include <limits>

namespace sinter::ir {
namespace {

// These bound the code of a kernel, and the depth to which building one recurses.
constexpr double max_cone_size = 160;
constexpr double max_repeated_cone_size = 64;
constexpr double load_size = 4;
constexpr double index_size = 6;  // its wrap and its check

constexpr std::int64_t max_unrolled_reduction = 16;
// About the work that hides behind moving one element to or from memory.
constexpr double free_work = 32;
constexpr NodeId never = std::numeric_limits<NodeId>::max();

// How a node is read.
struct Uses {
  int count = 0;
  double points = 0;
  NodeId last = -1;
  NodeId overwritten_by = never;
  bool stored = false;  // it is an output, or takes part in a write
  bool broadcast = false;
  bool broadcast_across_rows = false;  // so that it cannot be hoisted out of one
  bool all_feed_reductions = true;
  double as_factor = 0;  // how many points of matrix products read it
};

// What one element of a node takes, counting all that is inlined into it.
struct Cone {
  double size = 0;
  double work = 0;
  double bytes = 0;
  NodeId valid_until = never;  // the first write to memory that it reads
  bool ends_reduction = false;
  bool gathers_elements = false;  // rather than rows
};

bool is_pointwise(const Node& node) { return node.kind == NodeKind::map || node.kind == NodeKind::function; }

// Like `x * x`, which reads its operand once.
bool repeats_earlier(const Node& node, std::size_t operand) {
  const auto position = node.operands.begin() + static_cast<std::ptrdiff_t>(operand);
  return node.kind != NodeKind::join && node.indexed.empty() &&
         std::find(node.operands.begin(), position, *position) != position;
}

class RootChooser {
 public:
  RootChooser(const Graph& graph, const Machine& machine)
      : graph_(graph),
        machine_(machine),
        uses_(graph.size()),
        cones_(graph.size()),
        placements_(graph.size()) {}

  std::vector<Placement> run(bool fuse) && {
    find_uses();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (uses_[id].count == 0 && !uses_[id].stored) continue;
      if (node.is_formula()) {
        placements_[id].kind = Placement::Kind::inlined;
        cones_[id].size = node.kind == NodeKind::iota ? 1 : 0;
      } else if (!node.is_computed()) {
        place_in_memory(id, {Placement::Kind::memory});
      } else {
        place(id, fuse);
      }
    }
    return std::move(placements_);
  }

 private:
  void find_uses() {
    for (const NodeId output : graph_.outputs) uses_[output].stored = true;
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (uses_[id].count == 0 && !uses_[id].stored) continue;
      const Node& node = graph_[id];
      const bool feeds_reduction = node.reduced_points() > 1 ||
                                   (is_pointwise(node) && uses_[id].all_feed_reductions && !uses_[id].stored);
      for (std::size_t k = 0; k < node.operands.size(); ++k) {
        if (repeats_earlier(node, k)) continue;
        const NodeId source = node.operands[k].node;
        const bool broadcast = node.points_reading(k) > graph_.elements(source);
        Uses& uses = uses_[source];
        ++uses.count;
        uses.points += static_cast<double>(node.points_reading(k));
        if (node.multiplies_matrices()) uses.as_factor += static_cast<double>(node.points());
        uses.last = std::max(uses.last, id);
        uses.broadcast |= broadcast;
        uses.broadcast_across_rows |= broadcast && node.operands[k].strides.back() != 0;
        uses.all_feed_reductions &= feeds_reduction && !broadcast;
        uses.stored |= node.call || (node.kind == NodeKind::write && (k == 0 || !node.scatters()));
      }
      for (const int k : overwritten_operands(node)) uses_[node.operands[k].node].overwritten_by = id;
    }
  }

  void place(NodeId id, bool fuse) {
    const Node& node = graph_[id];
    // A short reduction inside another is unrolled, since a kernel has only one set of reduced axes.
    const bool unrolls = node.reduced_points() <= max_unrolled_reduction && uses_[id].all_feed_reductions;
    const bool keeps_axes = node.reduced_points() > 1 && !unrolls;
    if (node.reduced_points() > 1 && !keeps_axes &&
        cone_of(id).size * static_cast<double>(node.reduced_points()) > max_cone_size)
      return place_root(id, {});
    if (!fuse) return place_root(id, "fusion is off");
    if (keeps_axes || uses_[id].stored || node.kind == NodeKind::scan || node.kind == NodeKind::write ||
        node.call)
      return place_root(id, {});

    trim_operands(id);
    Cone cone = cone_of(id);
    const auto copies = static_cast<double>(node.reduced_points());
    cone.size *= copies;
    cone.work *= copies;
    cone.bytes *= copies;
    if (const std::string_view why = objection(id, cone); !why.empty()) return place_root(id, why);
    placements_[id].kind = Placement::Kind::inlined;
    cones_[id] = cone;
  }

  std::string_view objection(NodeId id, const Cone& cone) const {
    const Uses& uses = uses_[id];
    if (uses.last >= cone.valid_until) return "its operands are overwritten before its last use";
    if (uses.count > 1 && cone.size > max_repeated_cone_size) return "repeating it would take too much code";
    if (uses.broadcast && cone.ends_reduction) return "it finishes a reduction";

    const auto elements = static_cast<double>(graph_.elements(id));
    const double repeats = uses.points / elements - 1;
    if (elements == 1 || repeats * elements * cone.work <= machine_.launch_cost) return {};
    if (uses.as_factor > elements * static_cast<double>(machine_.factor_uses))
      return "a matrix product would compute it again for each tile";
    if (uses.broadcast)
      return cone.work <= free_work && !(cone.gathers_elements && uses.broadcast_across_rows)
                 ? ""
                 : "recomputing it under a broadcast would cost more";
    // Either way each reader loads something: the node's operands, or the node.
    const int own_bytes = bytes_of(graph_[id].dtype);
    const double recomputing = repeats * (cone.work + (cone.bytes - own_bytes) * machine_.byte_cost);
    const double storing = 2 * own_bytes * machine_.byte_cost + free_work;
    return recomputing <= storing ? "" : "recomputing it for each reader would cost more";
  }

  // An 8-bit float is converted by arithmetic, and what the host's function takes is a guess.
  double work_of(const Node& node) const {
    if (!is_pointwise(node)) return 2;
    const DType source = graph_[node.operands[0].node].dtype;
    const bool converts_float8 = node.op == Op::cast && is_float8(source) != is_float8(node.dtype);
    return node.function || converts_float8 ? 8 : info(node.op).cost;
  }

  Cone cone_of(NodeId id) const {
    const Node& node = graph_[id];
    const double indexing = index_size * static_cast<double>(node.indexed.size());
    Cone cone{.size = 1 + indexing, .work = work_of(node) + indexing};
    cone.gathers_elements =
        !node.indexed.empty() && !node.extents.empty() && node.operands[0].strides.back() == 0;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      if (repeats_earlier(node, k)) continue;
      const NodeId source = node.operands[k].node;
      const Cone& part = cones_[source];
      const auto elements = static_cast<double>(graph_.elements(source));
      const double share = std::min(elements, static_cast<double>(node.points_reading(k))) /
                           static_cast<double>(node.points());
      cone.gathers_elements |= part.gathers_elements;
      cone.size += part.size;
      if (elements > 1) cone.work += part.work;  // a scalar is computed once
      cone.bytes += part.bytes * share;
      cone.valid_until = std::min(cone.valid_until, part.valid_until);
      cone.ends_reduction |= part.ends_reduction && graph_.elements(source) == graph_.elements(id);
    }
    return cone;
  }

  // Makes roots of the largest operands until what is left is small enough, or is only loads.
  void trim_operands(NodeId id) {
    while (cone_of(id).size > max_cone_size) {
      const NodeId largest = std::ranges::max_element(graph_[id].operands, {}, [&](const Access& a) {
                               return cones_[a.node].size;
                             })->node;
      if (cones_[largest].size <= load_size) return;
      place_in_memory(largest, {Placement::Kind::root, "the kernel would be too long"});
    }
  }

  void place_root(NodeId id, std::string_view why) {
    if (!graph_[id].call) trim_operands(id);
    place_in_memory(id, {Placement::Kind::root, why});
  }

  void place_in_memory(NodeId id, Placement placement) {
    const Node& node = graph_[id];
    const bool ends_reduction =
        node.reduced_points() > 1 || (is_pointwise(node) && cone_of(id).ends_reduction);
    placements_[id] = placement;
    cones_[id] = {load_size, 1, static_cast<double>(bytes_of(node.dtype)), uses_[id].overwritten_by,
                  ends_reduction};
  }

  const Graph& graph_;
  const Machine& machine_;
  std::vector<Uses> uses_;
  std::vector<Cone> cones_;
  std::vector<Placement> placements_;
};

}  // namespace

std::vector<Placement> choose_roots(const Graph& graph, const Machine& machine, bool fuse) {
  return RootChooser(graph, machine).run(fuse);
}

}  // namespace sinter::ir
