// The second half of fusion. Roots are taken in program order, and each joins the groups that it reads from,
// largest first, and then the groups that read what it reads.
#include "ir/fusion.hpp"

#include "ir/fewer_passes.hpp"
#include "ir/host_code.hpp"
#include "ir/loop_order.hpp"
#include "ir/merge.hpp"
#include "ir/translate.hpp"

#include <algorithm>
#include <map>
#include <queue>

namespace sinter::ir {
namespace {

// These keep fusion linear in the size of the graph.
constexpr std::size_t siblings_tried = 4;
constexpr std::size_t groups_searched = 256;

constexpr Refusal call_stands_alone = "a custom kernel stands alone";

class Fuser {
 public:
  Fuser(const Graph& graph, const Machine& machine, bool enabled)
      : graph_(graph),
        machine_(machine),
        enabled_(enabled),
        placements_(choose_roots(graph, machine, enabled)),
        roots_(graph.size()) {}

  Fusion run() && {
    for (NodeId id = 0; id < graph_.size(); ++id)
      if (is_root(id)) graph_[id].call ? add_result_of_call(id) : add(id);

    Fusion fusion{.kernels = {}, .outputs = {}, .buffer_ids = graph_.size()};
    for (const NodeId output : graph_.outputs) {
      std::vector<int>& buffers = roots_[output].buffers;
      buffers.push_back(buffers.empty() ? graph_.home(output) : fusion.buffer_ids++);
      fusion.outputs.push_back(buffers.back());
    }
    for (const NodeId leader : running_order()) {
      const Group& group = roots_[leader].group;
      fusion.kernels.push_back(graph_[leader].call ? build_call(group, fusion.buffer_ids) : build(group));
    }
    return fusion;
  }

 private:
  using Refused = std::pair<NodeId, Refusal>;
  struct Root {
    NodeId leader = -1;             // the root that holds its group
    Group group;                    // if it leads
    std::vector<NodeId> followers;  // if it leads: roots that must run after the group, or in it
    std::vector<NodeId> readers;    // of this node; inputs have them too
    std::vector<int> buffers;       // that hold it as an output
    std::vector<Refused> refusals;
  };

  bool is_root(NodeId id) const { return placements_[id].kind == Placement::Kind::root; }
  NodeId leader(NodeId id) const { return roots_[id].leader; }

  void add(NodeId id) {
    refused_.clear();
    roots_[id].leader = id;
    auto [group, values] = survey(graph_, placements_, id);
    roots_[id].group = std::move(group);
    placements_[id].values = values;
    std::vector<NodeId> sources;
    for (const Read& read : roots_[id].group.members[0].reads)
      if (std::ranges::find(sources, read.source) == sources.end()) sources.push_back(read.source);
    std::ranges::stable_sort(sources, std::greater{}, [&](NodeId source) { return graph_.bytes(source); });

    const Node& node = graph_[id];
    for (const NodeId source : sources)
      if (is_root(source)) roots_[leader(source)].followers.push_back(id);
    if (node.kind == NodeKind::write) order_after_old_contents(id, node.operands[0].node);

    const auto follow = [&](NodeId source, bool may_merge) {
      if (!is_root(source)) return;
      const Refusal refusal = may_merge ? try_merge(source, id) : "fusion is off";
      if (!refusal.empty()) roots_[id].refusals.emplace_back(source, refusal);
    };
    for (const NodeId source : sources) follow(source, enabled_ || node.kind == NodeKind::write);
    if (node.kind == NodeKind::write) follow(node.operands[0].node, enabled_);
    for (const NodeId source : sources) {
      std::vector<NodeId>& readers = roots_[source].readers;
      if (enabled_)
        for (std::size_t k = 1; k <= std::min(readers.size(), siblings_tried); ++k)
          try_merge(readers[readers.size() - k], id);
      readers.push_back(id);
    }
  }

  // The first that is alive stands for the call, and the others join its group.
  void add_result_of_call(NodeId id) {
    const Node& node = graph_[id];
    const NodeId first = calls_.try_emplace(node.call.get(), id).first->second;
    roots_[id].leader = first;
    roots_[first].group.members.push_back({id, {}});
    if (id != first) return;
    for (const int k : overwritten_operands(node)) order_after_old_contents(id, node.operands[k].node);
    for (const Access& operand : node.operands) {
      roots_[operand.node].readers.push_back(id);
      if (!is_root(operand.node)) continue;
      roots_[leader(operand.node)].followers.push_back(id);
      roots_[id].refusals.emplace_back(operand.node, call_stands_alone);
    }
  }

  void order_after_old_contents(NodeId write, NodeId old) {
    for (const NodeId reader : roots_[old].readers) roots_[leader(reader)].followers.push_back(write);
    roots_[old].readers.push_back(write);
    if (is_root(old)) roots_[leader(old)].followers.push_back(write);
  }

  Refusal try_merge(NodeId earlier, NodeId later) {
    const NodeId a = leader(earlier), b = leader(later);
    if (a == b) return {};
    if (const auto known = std::ranges::find(refused_, a, &Refused::first); known != refused_.end())
      return known->second;
    const Refusal refusal = merge_groups(a, b);
    refusal.empty() ? refused_.clear() : refused_.push_back({a, refusal});
    return refusal;
  }

  Refusal merge_groups(NodeId a, NodeId b) {
    if (graph_[a].call) return call_stands_alone;
    if (may_pass_through_another(a, b) || may_pass_through_another(b, a))
      return "another kernel must run between them";
    auto merged = merge(graph_, machine_, roots_[a].group, roots_[b].group);
    if (const Refusal* refusal = std::get_if<Refusal>(&merged)) return *refusal;

    for (const Member& member : roots_[b].group.members) roots_[member.node].leader = a;
    roots_[a].group = std::get<Group>(std::move(merged));
    roots_[b].group = {};
    std::vector<NodeId>& followers = roots_[a].followers;
    followers.insert(followers.end(), roots_[b].followers.begin(), roots_[b].followers.end());
    std::erase_if(followers, [&](NodeId follower) { return leader(follower) == a; });
    return {};
  }

  // Whether a chain of dependencies leads from one group to the other by way of a third. True if in doubt.
  bool may_pass_through_another(NodeId from, NodeId to) const {
    std::vector<NodeId> reached{from};
    std::size_t steps = 0;
    for (std::size_t next = 0; next < reached.size(); ++next) {
      for (const NodeId follower : roots_[reached[next]].followers) {
        const NodeId group = leader(follower);
        if (++steps > groups_searched || (group == to && next > 0)) return true;
        if (group != to && std::ranges::find(reached, group) == reached.end()) reached.push_back(group);
      }
    }
    return false;
  }

  // As close to program order as the dependencies allow, which keeps temporaries short-lived.
  std::vector<NodeId> running_order() const {
    std::vector<int> waits_for(graph_.size());
    std::vector<NodeId> leaders;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (leader(id) != id) continue;
      leaders.push_back(id);
      for (const NodeId follower : roots_[id].followers) ++waits_for[leader(follower)];
    }
    std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> ready;
    const auto offer = [&](NodeId id) {
      if (waits_for[id] == 0) ready.push(roots_[id].group.members.back().node);
    };
    std::ranges::for_each(leaders, offer);
    std::vector<NodeId> order;
    while (!ready.empty()) {
      order.push_back(leader(ready.top()));
      ready.pop();
      for (const NodeId follower : roots_[order.back()].followers) {
        --waits_for[leader(follower)];
        offer(leader(follower));
      }
    }
    ensure(order.size() == leaders.size(), "fusion made a cycle");
    return order;
  }

  std::vector<Cut> cuts_before(const Group& group) const {
    std::vector<Cut> cuts;
    for (const Member& member : group.members)
      for (const auto& [source, refusal] : roots_[member.node].refusals)
        if (leader(source) != leader(member.node) &&
            std::ranges::find(cuts, source, &Cut::source) == cuts.end())
          cuts.push_back({source, placements_[source].why, refusal});
    return cuts;
  }

  // An output that nothing reads is still written, so it gets a buffer too.
  FusedKernel build_call(const Group& group, int& buffer_ids) const {
    const NodeId first = group.members.front().node;
    const Node& node = graph_[first];
    Kernel buffers({});
    PlacedCall placed{node.call, {}};
    for (const Binding& binding : node.call->bindings) {
      const auto is_own = [&](const Member& member) {
        return graph_[member.node].number + 1 == std::ssize(placed.places);
      };
      auto& place =
          placed.places.emplace_back(PlacedCall::Place{.value = {binding.dtype.value_or(DType::int64)}});
      if (binding.operand >= 0) {
        const Access& access = node.operands[first_operand_of_call(node) + binding.operand];
        const Node& source = graph_[access.node];
        place.value.dtype = source.dtype;
        if (source.kind == NodeKind::constant) place.value.bits = source.number;
        if (source.kind == NodeKind::scalar) place.slot = static_cast<int>(source.number);
        if (!source.is_formula())
          std::tie(place.buffer, place.offset) = std::pair(graph_.home(access.node), access.offset);
      } else if (binding.kind == Binding::Kind::output && product(binding.shape) > 0) {
        const auto own = std::ranges::find_if(group.members, is_own);
        place.buffer = own != group.members.end() ? own->node : buffer_ids++;
      }
      if (place.buffer >= 0) buffers.buffer({place.buffer, place.value.dtype, 1});
    }
    return {std::move(buffers), {first}, {}, cuts_before(group), std::move(placed)};
  }

  FusedKernel build(const Group& group) const {
    std::vector<Destination> destinations;
    for (const Member& member : group.members) {
      const Root& root = roots_[member.node];
      const auto elsewhere = [&](NodeId other) { return leader(other) != root.leader; };
      Buffer buffer = buffer_of(graph_, member.node);
      if (graph_[member.node].kind == NodeKind::write || !root.buffers.empty() ||
          std::ranges::any_of(root.readers, elsewhere))
        destinations.push_back({member.node, buffer});
      for (std::size_t copy = 1; copy < root.buffers.size(); ++copy) {
        buffer.id = root.buffers[copy];
        destinations.push_back({member.node, buffer});
      }
    }
    auto [kernel, nodes, indices] = translate(graph_, placements_, group, destinations);
    return {with_fewer_passes(order_loops(kernel), machine_), std::move(nodes), std::move(indices),
            cuts_before(group)};
  }

  const Graph& graph_;
  const Machine& machine_;
  bool enabled_;
  std::vector<Placement> placements_;
  std::vector<Root> roots_;
  std::map<const HostCall*, NodeId> calls_;
  // The groups that the latest root cannot join, as its own group now is.
  std::vector<Refused> refused_;
};

}  // namespace

Fusion fuse(const Graph& graph, const Machine& machine, bool enabled) {
  Fusion fusion = Fuser(graph, machine, enabled).run();
  // A root that is read only through pieces of a join that nothing reaches leaves a kernel with no stores.
  std::erase_if(fusion.kernels,
                [](const FusedKernel& fused) { return fused.kernel.stores.empty() && !fused.call; });
  return fusion;
}

}  // namespace sinter::ir
