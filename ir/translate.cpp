#include "ir/translate.hpp"

#include "ir/legalize.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace sinter::ir {
namespace {

constexpr ValueId unguarded = -1;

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

class Translator {
 public:
  Translator(const Graph& graph, const std::vector<Placement>& placements, const Group& group)
      : kernel(group.axes),
        graph_(graph),
        placements_(placements),
        drop_guards_(kernel.indices, kernel.indices, coordinates(group)) {
    for (const Member& member : group.members) members_[member.node] = compute_member(member);
  }

  ValueId value_of(NodeId member) const { return members_.at(member); }

  Kernel kernel;
  std::vector<NodeId> computed;
  std::vector<std::pair<NodeId, Index>> loaded;

 private:
  static std::vector<Index> coordinates(const Group& group) {
    std::vector<Index> axes;
    for (int axis = 0; axis < std::ssize(group.axes); ++axis) axes.push_back(Kernel::coordinate(axis));
    return axes;
  }

  ValueId compute_member(const Member& member) {
    const Node& node = graph_[member.node];
    if (node.reduced_points() == 1) return compute({member.node, unguarded, member.point.index()});
    computed.push_back(member.node);
    const State element = reduced_element(node, member.point.index(), unguarded);
    Value state{.kind = ValueKind::reduce, .dtype = element[0].dtype(), .combiner = node.combiner};
    for (const Expr part : element) state.operands.push_back(part.id);
    const int part = result_part(node.combiner);
    const DType dtype = element[std::min<std::size_t>(part, element.size() - 1)].dtype();
    const ValueId result = kernel.add(
        {.kind = ValueKind::part, .dtype = dtype, .number = part, .operands = {kernel.add(state)}});
    return cast({&kernel, result}, compute_type(node.dtype)).id;
  }

  // Recurses only through inlined nodes, whose depth is bounded.
  ValueId read(const Access& access, std::span<const Index> point, ValueId guard) {
    if (const auto member = members_.find(access.node); member != members_.end()) return member->second;
    const Request request{access.node, guard, element_at(access, point)};
    if (const auto known = known_.find(request); known != known_.end()) return known->second;
    const bool inlined = placements_[access.node].kind == Placement::Kind::inlined;
    const ValueId value = inlined ? compute(request) : load(request);
    known_.emplace(request, value);
    return value;
  }

  [[gnu::noinline]] Index element_at(const Access& access, std::span<const Index> point) {
    Index element = access.offset;
    for (std::size_t axis = 0; axis < point.size(); ++axis)
      element = element + point[axis] * access.strides[axis];
    return kernel.indices.recombine(std::move(element));
  }

  [[gnu::noinline]] ValueId load(const Request& request) {
    const DType dtype = graph_[request.node].dtype;
    Value value{.kind = ValueKind::load,
                .dtype = dtype,
                .number = kernel.buffer(buffer_of(graph_, request.node)),
                .index = drop_guards_(request.element)};
    // An element that no guard had a say in is there whether or not the guard holds.
    if (request.guard != unguarded && value.index != request.element) value.operands = {request.guard};
    loaded.emplace_back(request.node, value.index);
    return cast({&kernel, kernel.add(std::move(value))}, compute_type(dtype)).id;
  }

  ValueId compute(const Request& request) {
    const Node& node = graph_[request.node];
    if (node.is_formula()) return formula(node, request.element);
    computed.push_back(request.node);
    if (node.kind == NodeKind::reduce) return unrolled_reduction(node, request);
    std::vector<Index> point = kernel.indices.unravel(request.element, node.extents);
    if (node.kind == NodeKind::join) return join(node, std::move(point), request.guard);
    if (node.kind == NodeKind::write) return read(node.operands[1], point, request.guard);
    std::array<ValueId, 3> operands{};
    for (std::size_t k = 0; k < node.operands.size(); ++k)
      operands[k] = read(node.operands[k], point, request.guard);
    return legalize(kernel, node.op, graph_[node.operands[0].node].dtype, node.dtype,
                    std::span(operands).first(node.operands.size()), request.guard);
  }

  [[gnu::noinline]] ValueId formula(const Node& node, const Index& element) {
    if (node.kind == NodeKind::iota)
      return kernel.add({.kind = ValueKind::index, .dtype = node.dtype, .index = drop_guards_(element)});
    const ValueKind kind = node.kind == NodeKind::scalar ? ValueKind::scalar : ValueKind::constant;
    return cast({&kernel, kernel.add({.kind = kind, .dtype = node.dtype, .number = node.number})},
                compute_type(node.dtype))
        .id;
  }

  State reduced_element(const Node& node, const Index& position, ValueId guard) {
    const std::vector<Index> point = kernel.indices.unravel(position, node.extents);
    State element;
    for (const Access& operand : node.operands) element.push_back({&kernel, read(operand, point, guard)});
    return element;
  }

  [[gnu::noinline]] ValueId unrolled_reduction(const Node& node, const Request& request) {
    const std::int64_t length = node.reduced_points();
    SmallVector<DType, 2> dtypes;
    for (const Access& operand : node.operands) dtypes.push_back(compute_type(graph_[operand.node].dtype));
    State state = identity(kernel, node.combiner, dtypes);
    for (std::int64_t i = 0; i < length; ++i)
      state = accumulate(node.combiner, state,
                         reduced_element(node, request.element * length + i, request.guard));
    return cast(state[result_part(node.combiner)], compute_type(node.dtype)).id;
  }

  // Each piece is computed under a guard of its own, so that it reads nothing and faults nowhere outside it.
  [[gnu::noinline]] ValueId join(const Node& node, std::vector<Index> point, ValueId guard) {
    const Index along = point[node.number];
    const Range values = kernel.indices.range(along);
    ValueId joined = -1;
    for (std::size_t piece = node.operands.size(); piece-- > 0;) {
      const Range own{piece == 0 ? 0 : node.ends[piece - 1], node.ends[piece] - 1};
      if (!own.overlaps(values)) continue;
      const ValueId not_after = values.hi > own.hi ? holds(own.hi - along) : unguarded;
      const ValueId not_before = values.lo < own.lo ? holds(along - own.lo) : unguarded;
      point[node.number] = kernel.indices.within(along - own.lo, {0, own.hi - own.lo});
      const ValueId value = read(node.operands[piece], point, both(guard, both(not_before, not_after)));
      joined = joined < 0 ? value : select({&kernel, not_after}, {&kernel, value}, {&kernel, joined}).id;
    }
    return joined;
  }

  ValueId holds(const Index& nonnegative) {
    return kernel.add(
        {.kind = ValueKind::nonnegative, .dtype = DType::bool_, .index = drop_guards_(nonnegative)});
  }

  ValueId both(ValueId a, ValueId b) {
    if (a == unguarded || b == unguarded) return std::max(a, b);
    return (Expr{&kernel, a} & Expr{&kernel, b}).id;
  }

  const Graph& graph_;
  const std::vector<Placement>& placements_;
  Substitution drop_guards_;
  std::unordered_map<NodeId, ValueId> members_;
  std::unordered_map<Request, ValueId, RequestHash> known_;
};

// An axis that straddles a divisor, and the extent of the part below it.
std::optional<std::pair<int, std::int64_t>> useful_split(const Kernel& kernel) {
  for (const Atom& atom : kernel.indices.atoms()) {
    if (atom.kind != Atom::Kind::div && atom.kind != Atom::Kind::mod) continue;
    for (const auto [axis, coefficient] : atom.operand.terms) {
      if (axis >= std::ssize(kernel.axes)) break;
      const std::int64_t inner = atom.number / std::gcd(atom.number, coefficient);
      const std::int64_t extent = kernel.axes[axis].extent;
      if (atom.number % coefficient == 0 && inner < extent && extent % inner == 0)
        return std::pair(axis, inner);
    }
  }
  return std::nullopt;
}

Read describe(const Kernel& kernel, NodeId source, const Index& element) {
  Read read{source, std::nullopt, kernel.indices.range(element)};
  if (kernel.indices.irregular(element) != 0) return read;
  Affine& where = read.where.emplace();
  where.offset = element.constant;
  where.strides.resize(kernel.axes.size());
  for (const Term term : element.terms) where.strides[term.atom] = term.coefficient;
  return read;
}

}  // namespace

Buffer buffer_of(const Graph& graph, NodeId node) {
  const Node& home = graph[graph.home(node)];
  return {graph.home(node), home.dtype, home.kind == NodeKind::input ? home.alignment : fresh_alignment};
}

Group survey(const Graph& graph, const std::vector<Placement>& placements, NodeId root) {
  Group group(graph, root);
  while (true) {
    const Translator translator(graph, placements, group);
    if (const auto split = useful_split(translator.kernel)) {
      group.split(split->first, split->second);
      continue;
    }
    Member& member = group.members.front();
    member.size = static_cast<int>(translator.kernel.values.size());
    for (const auto& [source, element] : translator.loaded)
      member.reads.push_back(describe(translator.kernel, source, element));
    return group;
  }
}

Translation translate(const Graph& graph, const std::vector<Placement>& placements, const Group& group,
                      std::span<const Destination> destinations) {
  Translator translator(graph, placements, group);
  Kernel& kernel = translator.kernel;
  for (const auto& [member, buffer] : destinations) {
    const Expr value = cast({&kernel, translator.value_of(member)}, buffer.dtype);
    kernel.stores.push_back(
        {kernel.buffer(buffer), group.element(graph, *group.find(member)).index(), value.id});
  }
  std::vector<NodeId>& nodes = translator.computed;
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return {std::move(kernel), std::move(nodes)};
}

}  // namespace sinter::ir
