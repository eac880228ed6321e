#include "ir/merge.hpp"

#include "ir/alignment.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// Past these, compiling takes longer and registers spill, for a saving that has become small.
constexpr int max_values = 320;
constexpr int max_arrays = 48;
constexpr int max_reductions = 16;
// Each pass over a row may recompute what the earlier ones did.
constexpr int max_passes = 6;
// With fewer rows the columns' partial totals are about as large as the rows. Shorter rows waste lanes.
constexpr std::int64_t min_crossed_rows = 64;
constexpr std::int64_t min_crossed_length = 32;

// A member's value exists only at the point that computes it.
Refusal check_reads(const Graph& graph, const Group& group) {
  const bool crosses = group.crosses(graph);
  for (const Member& member : group.members) {
    for (const Read& read : member.reads) {
      const Member* source = group.find(read.source);
      if (source == nullptr || graph[source->node].kind == NodeKind::write) continue;
      if (read.where != group.element(graph, *source)) return "it reads that result at other positions";
      if (crosses && group.once_a_column(graph, *source) &&
          (!group.once_a_column(graph, member) || group.crosses(graph, member)))
        return "that result is complete only after the last row";
    }
  }
  return {};
}

// Points run in any order, so an element that is overwritten may be read only by the point that does that,
// and only before it does.
Refusal check_write(const Graph& graph, const Group& group, const Member& write) {
  const auto spreads_row_value = [&](const Member& member) {
    return group.along_row(member) && std::ranges::any_of(member.reads, [&](const Read& read) {
             const Member* source = group.find(read.source);
             return source != nullptr && !group.along_row(*source);
           });
  };
  const NodeId array = graph.home(write.node);
  const Affine target = group.element(graph, write);
  const Region written = group.region(target);
  // The first thread of a row stores it, perhaps before the others have finished reading it.
  const auto is_read_by_whole_row = [&](const Member& reader) {
    return group.reduces() && !group.along_row(write) &&
           (group.along_row(reader) || std::ranges::any_of(group.members, spreads_row_value));
  };
  for (const Member& member : group.members) {
    if (graph.home(member.node) == array && graph[member.node].kind != NodeKind::write)
      return "it writes into that result";
    if (member.node < write.node && graph.home(member.node) == array &&
        may_overlap(group.region(group.element(graph, member)), written))
      return "it overwrites what that writes";
    for (const Read& read : member.reads) {
      if (graph.home(read.source) != array) continue;
      if (!(read.where ? may_overlap(group.region(*read.where), written)
                       : read.reach.overlaps(written.reach())))
        continue;
      if (read.source >= write.node) return "it reads an array that is written in place";
      if (read.where != target || is_read_by_whole_row(member))
        return "the write overlaps what that kernel reads";
    }
  }
  return {};
}

// The reduced axes are gone through in their order in the group.
Refusal check_scan(const Group& group, const Member& scan) {
  Extents strides;
  for (std::size_t axis = 0; axis < group.axes.size(); ++axis)
    if (group.axes[axis].role == Role::reduced) strides.push_back(scan.point.strides[axis]);
  return std::ranges::is_sorted(strides, std::greater{}) ? ""
                                                         : "the scan goes through its row in another order";
}

Refusal check_members(const Graph& graph, const Group& group) {
  Refusal refusal = check_reads(graph, group);
  for (const Member& member : group.members) {
    if (!refusal.empty()) break;
    if (graph[member.node].kind == NodeKind::write) refusal = check_write(graph, group, member);
    if (graph[member.node].kind == NodeKind::scan) refusal = check_scan(group, member);
  }
  return refusal;
}

// A product goes through its depth in an order of its own, which suits no other work.
Refusal check_product(const Graph& graph, const Group& group) {
  const auto multiplies = [&](const Member& member) { return graph[member.node].multiplies_matrices(); };
  const auto along_row = [&](const Member& member) { return group.along_row(member); };
  return std::ranges::any_of(group.members, multiplies) && std::ranges::count_if(group.members, along_row) > 1
             ? "only pointwise work on its result joins a matrix product"
             : "";
}

Refusal check_size(const Graph& graph, const Group& group) {
  int values = 0;
  int reductions = 0;
  std::vector<NodeId> arrays;
  for (const Member& member : group.members) {
    values += member.size;
    reductions +=
        graph[member.node].reduced_points() > 1 || graph[member.node].kind == NodeKind::scan ? 1 : 0;
    arrays.push_back(member.node);
    for (const Read& read : member.reads) arrays.push_back(read.source);
  }
  std::ranges::sort(arrays);
  const auto distinct = std::ssize(arrays) - std::ssize(std::ranges::unique(arrays));
  return values > max_values || distinct > max_arrays || reductions > max_reductions
             ? "the kernel would be too long"
             : "";
}

Refusal check_parallelism(const Graph& graph, const Machine& machine, const Group& group) {
  const int passes = group.passes(graph);
  if (passes > max_passes) return "the kernel would go over each row too often";
  std::int64_t rows = 1;
  std::int64_t length = 1;
  for (const Axis& axis : group.axes) (axis.role == Role::reduced ? length : rows) *= axis.extent;
  if (group.crosses(graph) && (group.scans(graph) || group.reduces_columns() || rows < min_crossed_rows ||
                               length < min_crossed_length || length > machine.crossed_row_elements))
    return "rows of this shape are not worth reducing both ways at once";
  if (passes < 2 || !group.scans(graph)) return {};
  const std::int64_t strip = group.reduces_columns() ? std::min(rows, machine.strip_columns) : 1;

  if (rows / strip >= machine.rows_to_fill || length * strip <= machine.on_chip_scan_elements) return {};
  return "there are too few rows to fill the device, so the reduction is split";
}

}  // namespace

std::variant<Group, Refusal> merge(const Graph& graph, const Machine& machine, const Group& a,
                                   const Group& b) {
  if (graph[a.members.front().node].scatters() || graph[b.members.front().node].scatters())
    return "a scatter is a kernel of its own";
  std::optional<Group> group = align(graph, a, b);
  if (!group) return "their axes do not line up";
  Refusal refusal = check_members(graph, *group);
  if (refusal.empty()) refusal = check_product(graph, *group);
  if (refusal.empty()) refusal = check_size(graph, *group);
  if (refusal.empty()) refusal = check_parallelism(graph, machine, *group);
  if (!refusal.empty()) return refusal;
  return std::move(*group);
}

}  // namespace sinter::ir
