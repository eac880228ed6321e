#include "ir/merge.hpp"

#include <algorithm>
#include <limits>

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

bool scans(const Graph& graph, const Group& group) {
  return std::ranges::any_of(group.members,
                             [&](const Member& member) { return graph[member.node].kind == NodeKind::scan; });
}

int count_passes(const Graph& graph, const Group& group) {
  std::vector<int> known_after;
  int passes = 0;
  for (const Member& member : group.members) {
    int pass = 0;
    for (const Read& read : member.reads)
      if (const Member* source = group.find(read.source))
        pass = std::max(pass, known_after[source - group.members.data()]);
    known_after.push_back(pass +
                          (graph[member.node].reduced_points() > 1 && !group.crosses(graph, member) ? 1 : 0));
    if (group.along_row(member)) passes = std::max(passes, pass + 1);
  }
  return passes;
}

// Whether neighbours in the largest array that is read lie in different rows.
bool reduces_columns(const Group& group) {
  const Read* largest = nullptr;
  for (const Member& member : group.members)
    for (const Read& read : member.reads)
      if (read.where && (!largest || read.reach.hi - read.reach.lo > largest->reach.hi - largest->reach.lo))
        largest = &read;
  if (largest == nullptr) return false;
  const Extents& strides = largest->where->strides;
  const auto* nearest = std::ranges::min_element(strides, {}, [](std::int64_t stride) {
    return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
  });
  return group.axes[nearest - strides.begin()].role == Role::parallel;
}

// Whether a kernel that goes along rows could do this group's work, which goes down their columns.
bool can_cross(const Graph& graph, const Group& group) {
  const auto is_simple_enough = [&](const Member& member) {
    const Node& node = graph[member.node];
    return node.reduced_points() == 1 || is_simple(node.combiner);
  };
  return reduces_columns(group) && count_passes(graph, group) == 1 &&
         std::ranges::all_of(group.members, is_simple_enough) && !scans(graph, group);
}

// Pairs the axes of two groups, splitting them to a common grain as it goes.
class Alignment {
 public:
  Alignment(const Graph& graph, Group a, Group b)
      : graph_(graph), a_{std::move(a), {}}, b_{std::move(b), {}} {
    for (Side* side : {&a_, &b_}) side->pair.assign(side->group.axes.size(), unpaired);
  }

  std::optional<Group> run() && {
    const bool dependent = pair_results(a_, b_) + pair_results(b_, a_) > 0;
    pair_shared_reads();
    // A reader may spread a row's result over axes that have nothing else to do with that row.
    if (dependent) pair_leftovers();
    const bool a_is_guest =
        b_.unpaired_count() > 0 || !a_.group.reduces() || (b_.group.reduces() && can_cross(graph_, a_.group));
    return a_.unpaired_count() == 0 && a_is_guest ? combine(b_, a_) : combine(a_, b_);
  }

 private:
  static constexpr int unpaired = -1;

  struct Side {
    Group group;
    std::vector<int> pair;  // for each axis, a number that its partner has too

    std::ptrdiff_t unpaired_count() const { return std::ranges::count(pair, unpaired); }
  };

  // Pairs the inner parts of two axes.
  bool pair_axes(Side& x, int i, Side& y, int j) {
    const std::int64_t extent = std::min(x.group.axes[i].extent, y.group.axes[j].extent);
    if (x.group.axes[i].extent % extent != 0 || y.group.axes[j].extent % extent != 0) return false;
    for (auto [side, axis] : {std::pair(&x, i), std::pair(&y, j)}) {
      if (side->group.axes[axis].extent > extent) {
        side->group.split(axis, extent);
        side->pair.insert(side->pair.begin() + axis++, unpaired);
      }
      side->pair[axis] = pairs_;
    }
    ++pairs_;
    return true;
  }

  // Pairs axes along which two accesses take the same step. They are fetched anew after each split.
  template <class Left, class Right>
  void pair_by_stride(Side& x, Left left, Side& y, Right right) {
    const auto pair_one = [&] {
      const Affine p = left(), q = right();
      if (p.offset != q.offset) return false;
      for (int i = 0; i < std::ssize(p.strides); ++i)
        for (int j = 0; j < std::ssize(q.strides); ++j)
          if (x.pair[i] == unpaired && y.pair[j] == unpaired && p.strides[i] != 0 &&
              p.strides[i] == q.strides[j] && pair_axes(x, i, y, j))
            return true;
      return false;
    };
    while (!done() && pair_one()) {
    }
  }

  int pair_results(Side& producer, Side& consumer) {
    int found = 0;
    for (const Member& reader : consumer.group.members) {
      const Node& node = graph_[reader.node];
      if (node.kind == NodeKind::write && producer.group.find(node.operands[0].node) != nullptr) ++found;
      for (const Read& read : reader.reads) {
        const Member* source = producer.group.find(read.source);
        if (source == nullptr || !read.where) continue;
        ++found;
        pair_by_stride(
            producer, [&] { return producer.group.element(graph_, *source); }, consumer,
            [&] { return *read.where; });
      }
    }
    return found;
  }

  void pair_shared_reads() {
    for (const Member& right : b_.group.members)
      for (const Read& q : right.reads)
        for (const Member& left : a_.group.members) {
          if (done()) return;
          for (const Read& p : left.reads)
            if (p.source == q.source && p.where && q.where)
              pair_by_stride(a_, [&] { return *p.where; }, b_, [&] { return *q.where; });
        }
  }

  void pair_leftovers() {
    const auto innermost = [](const Side& side) {
      return static_cast<int>(side.pair.rend() - std::find(side.pair.rbegin(), side.pair.rend(), unpaired)) -
             1;
    };
    while (!done() && pair_axes(a_, innermost(a_), b_, innermost(b_))) {
    }
  }

  bool done() const { return a_.unpaired_count() == 0 || b_.unpaired_count() == 0; }

  // Lays the guest over the host's axes. It must cover all of them, or those of one role. If both reduce,
  // their roles must agree, or all differ.
  std::optional<Group> combine(Side& host, Side& guest) const {
    if (guest.unpaired_count() > 0) return std::nullopt;
    const bool covers_part = host.unpaired_count() > 0;
    const bool guest_reduces = guest.group.reduces();
    if (covers_part && guest_reduces) return std::nullopt;

    std::vector<std::ptrdiff_t> partner;
    std::size_t agreeing = 0;
    for (std::size_t axis = 0; axis < host.pair.size(); ++axis) {
      const bool paired = host.pair[axis] != unpaired;
      const Role role = host.group.axes[axis].role;
      partner.push_back(paired ? std::ranges::find(guest.pair, host.pair[axis]) - guest.pair.begin() : -1);
      if (covers_part ? paired == (role == Role::parallel) : guest.group.axes[partner.back()].role == role)
        ++agreeing;
    }
    if ((covers_part || guest_reduces) && agreeing < partner.size()) {
      const bool may_differ = covers_part ? host.group.crosses(graph_) : can_cross(graph_, guest.group);
      if (agreeing > 0 || !may_differ) return std::nullopt;
    }
    const auto carry_over = [&](Affine& affine) {
      Extents strides;
      for (const std::ptrdiff_t axis : partner) strides.push_back(axis < 0 ? 0 : affine.strides[axis]);
      affine.strides = std::move(strides);
    };
    std::vector<Member>& members = host.group.members;
    const auto own = std::ssize(members);
    for (Member& member : guest.group.members) {
      carry_over(member.point);
      for (Read& read : member.reads)
        if (read.where) carry_over(*read.where);
      members.push_back(std::move(member));
    }
    std::ranges::inplace_merge(members, members.begin() + own, {}, &Member::node);
    return std::move(host.group);
  }

  const Graph& graph_;
  Side a_, b_;
  int pairs_ = 0;
};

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
  const int passes = count_passes(graph, group);
  if (passes > max_passes) return "the kernel would go over each row too often";
  std::int64_t rows = 1;
  std::int64_t length = 1;
  for (const Axis& axis : group.axes) (axis.role == Role::reduced ? length : rows) *= axis.extent;
  if (group.crosses(graph) && (scans(graph, group) || reduces_columns(group) || rows < min_crossed_rows ||
                               length < min_crossed_length || length > machine.crossed_row_elements))
    return "rows of this shape are not worth reducing both ways at once";
  if (passes < 2 || !scans(graph, group)) return {};
  const std::int64_t strip = reduces_columns(group) ? std::min(rows, machine.strip_columns) : 1;

  if (rows / strip >= machine.rows_to_fill || length * strip <= machine.on_chip_scan_elements) return {};
  return "there are too few rows to fill the device, so the reduction is split";
}

}  // namespace

std::variant<Group, Refusal> merge(const Graph& graph, const Machine& machine, const Group& a,
                                   const Group& b) {
  if (graph[a.members.front().node].scatters() || graph[b.members.front().node].scatters())
    return "a scatter is a kernel of its own";
  std::optional<Group> group = Alignment(graph, a, b).run();
  if (!group) return "their axes do not line up";
  Refusal refusal = check_members(graph, *group);
  if (refusal.empty()) refusal = check_size(graph, *group);
  if (refusal.empty()) refusal = check_parallelism(graph, machine, *group);
  if (!refusal.empty()) return refusal;
  return std::move(*group);
}

}  // namespace sinter::ir
