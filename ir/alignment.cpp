#include "ir/alignment.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// Whether a kernel that goes along rows could do this group's work, which goes down their columns.
bool can_cross(const Graph& graph, const Group& group) {
  const auto is_simple_enough = [&](const Member& member) {
    const Node& node = graph[member.node];
    return node.reduced_points() == 1 || is_simple(node.combiner);
  };
  return group.reduces_columns() && group.passes(graph) == 1 &&
         std::ranges::all_of(group.members, is_simple_enough) && !group.scans(graph);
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

}  // namespace

std::optional<Group> align(const Graph& graph, Group a, Group b) {
  return Alignment(graph, std::move(a), std::move(b)).run();
}

}  // namespace sinter::ir
