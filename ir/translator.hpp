// Computes a group's members, with all that is inlined into them, as the values of a kernel.
#pragma once

#include "ir/facts.hpp"
#include "ir/group.hpp"
#include "ir/inlining.hpp"
#include "ir/positions.hpp"

#include <deque>
#include <map>
#include <memory_resource>
#include <unordered_map>
#include <vector>

namespace sinter::ir {

class Translator {
 public:
  Translator(const Graph& graph, const std::vector<Placement>& placements, const Group& group);
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;
  ~Translator() = default;

  // For a write, about the values that it writes.
  const Fact& fact_of(NodeId member) const { return *members_.at(member); }

  Kernel kernel;
  std::vector<NodeId> computed;
  std::vector<std::pair<NodeId, Index>> loaded;
  // By node and indexed axis.
  std::map<std::pair<NodeId, std::size_t>, IndexHandling> handling;
  // Where the values go, if the member is a scatter.
  Index target;
  ValueId target_exists = always;

 private:
  // One element of a node, wanted only where the guard is true.
  struct Request {
    NodeId node;
    ValueId guard;
    Index element;

    friend bool operator==(const Request&, const Request&) = default;
  };
  struct RequestHash {
    std::size_t operator()(const Request& request) const {
      return mix(mix(request.element.hash(), request.node), request.guard);
    }
  };
  struct Located {
    Index element;
    std::vector<Check> checks;
  };
  using Point = std::vector<Index>;

  const Fact& keep(const Fact& fact) { return facts_.emplace_back(fact); }
  const Fact& compute_member(const Group& group, const Member& member);
  const Fact& combine(const Request& request, ValueKind kind);
  const Fact& scatter(const Request& request, bool may_collide);

  const Fact& read(const Access& access, const Point& point, ValueId guard);
  const Fact& read(const Request& request);
  Index element_at(const Access& access, const Point& point);
  const Fact& load(const Request& request);
  const Fact& compute(const Request& request);
  const Fact& formula(const Node& node, const Index& element);
  const Fact& operate(const Node& node, std::span<const Fact* const> operands, ValueId guard);
  State element_of(const Node& node, const Index& position, ValueId guard, Range& values);
  State as_product(State term);
  const Fact& unrolled_reduction(const Node& node, const Request& request);
  const Fact& call(const Node& node, const Point& point, ValueId guard);
  const Fact& join(const Node& node, Point point, ValueId guard);
  Located locate(const Request& request, const Point& point, bool may_be_direct);
  const Fact& gather(const Request& request, const Point& point);

  const Graph& graph_;
  const std::vector<Placement>& placements_;
  Substitution drop_guards_;
  std::pmr::monotonic_buffer_resource arena_{std::size_t{1} << 13, std::pmr::new_delete_resource()};
  // A fact may hold only under the guard that it was found for, so it does not belong to the kernel's value.
  std::pmr::deque<Fact> facts_{&arena_};
  std::pmr::unordered_map<NodeId, const Fact*> members_{&arena_};
  std::pmr::unordered_map<Request, const Fact*, RequestHash> known_{&arena_};
};

}  // namespace sinter::ir
