#include "ir/group.hpp"

#include <algorithm>
#include <limits>

namespace sinter::ir {

namespace {

bool combines_along(const Node& node, std::int64_t axis) {
  if (node.scatters()) return node.operands[0].strides[axis] == 0;
  return (node.kind == NodeKind::reduce && axis >= node.number) ||
         (node.kind == NodeKind::scan && axis == node.number);
}

bool moves_along(const std::vector<Axis>& axes, const Affine& affine, Role role) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    if (axes[axis].role == role && affine.strides[axis] != 0) return true;
  return false;
}

}  // namespace

Index Affine::index() const {
  Index sum = offset;
  for (int axis = 0; axis < std::ssize(strides); ++axis)
    if (strides[axis] != 0) sum.terms.push_back({axis, strides[axis]});
  return sum;
}

Group::Group(const Graph& graph, NodeId root) {
  const Node& node = graph[root];
  const Extents strides = row_major(node.extents);
  Member member{root, {}};
  for (std::int64_t axis = 0; axis < std::ssize(node.extents); ++axis) {
    if (node.extents[axis] == 1) continue;
    axes.push_back({node.extents[axis], combines_along(node, axis) ? Role::reduced : Role::parallel});
    member.point.strides.push_back(strides[axis]);
  }
  members.push_back(std::move(member));
}

void Group::split(int axis, std::int64_t inner) {
  axes.insert(axes.begin() + axis, {axes[axis].extent / inner, axes[axis].role});
  axes[axis + 1].extent = inner;
  const auto refine = [&](Affine& affine) {
    affine.strides.insert(&affine.strides[axis], affine.strides[axis] * inner);
  };
  for (Member& member : members) {
    refine(member.point);
    for (Read& read : member.reads)
      if (read.where) refine(*read.where);
  }
}

const Member* Group::find(NodeId node) const {
  const auto member = std::ranges::lower_bound(members, node, {}, &Member::node);
  return member != members.end() && member->node == node ? &*member : nullptr;
}

bool Group::reduces() const { return std::ranges::count(axes, Role::reduced, &Axis::role) > 0; }

bool Group::along_row(const Member& member) const { return moves_along(axes, member.point, Role::reduced); }

bool Group::crosses(const Graph& graph, const Member& member) const {
  return graph[member.node].reduced_points() > 1 && moves_along(axes, element(graph, member), Role::reduced);
}

bool Group::crosses(const Graph& graph) const {
  return std::ranges::any_of(members, [&](const Member& member) { return crosses(graph, member); });
}

bool Group::once_a_column(const Graph& graph, const Member& member) const {
  return !moves_along(axes, element(graph, member), Role::parallel);
}

bool Group::scans(const Graph& graph) const {
  return std::ranges::any_of(members,
                             [&](const Member& member) { return graph[member.node].kind == NodeKind::scan; });
}

int Group::passes(const Graph& graph) const {
  std::vector<int> known_after;
  int count = 0;
  for (const Member& member : members) {
    int pass = 0;
    for (const Read& read : member.reads)
      if (const Member* source = find(read.source))
        pass = std::max(pass, known_after[source - members.data()]);
    known_after.push_back(pass +
                          (graph[member.node].reduced_points() > 1 && !crosses(graph, member) ? 1 : 0));
    if (along_row(member)) count = std::max(count, pass + 1);
  }
  return count;
}

bool Group::reduces_columns() const {
  const Read* largest = nullptr;
  for (const Member& member : members)
    for (const Read& read : member.reads)
      if (read.where && (!largest || read.reach.hi - read.reach.lo > largest->reach.hi - largest->reach.lo))
        largest = &read;
  if (largest == nullptr) return false;
  const Extents& strides = largest->where->strides;
  const auto* nearest = std::ranges::min_element(strides, {}, [](std::int64_t stride) {
    return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
  });
  return axes[nearest - strides.begin()].role == Role::parallel;
}

Region Group::region(const Affine& affine) const {
  Region region{affine.offset, {}, affine.strides};
  for (const Axis& axis : axes) region.extents.push_back(axis.extent);
  return region;
}

Affine Group::element(const Graph& graph, const Member& member) const {
  const Node& node = graph[member.node];
  Affine where = member.point;
  if (node.kind == NodeKind::write) {
    // Axes are only ever split, so each lies inside one axis of the node.
    const Extents steps = row_major(node.extents);
    where.offset = node.operands[0].offset;
    for (std::int64_t& stride : where.strides) {
      if (stride == 0) continue;
      const auto own =
          std::ranges::find_if(steps, [&](std::int64_t step) { return step <= stride; }) - steps.begin();
      stride = stride / steps[own] * node.operands[0].strides[own];
    }
  } else if (const std::int64_t row = node.reduced_points(); row > 1) {
    for (std::int64_t& stride : where.strides) stride /= row;
  }
  return where;
}

}  // namespace sinter::ir
