#include "ir/translate.hpp"

#include "ir/float8.hpp"
#include "ir/translator.hpp"

#include <algorithm>
#include <numeric>

namespace sinter::ir {
namespace {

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
  if (!kernel.indices.is_affine(element)) return read;
  Affine& where = read.where.emplace();
  where.offset = element.constant;
  where.strides.resize(kernel.axes.size());
  for (const Term term : element.terms) where.strides[term.atom] = term.coefficient;
  return read;
}

// Of the whole array that a root leaves.
std::optional<Range> values_after(const Graph& graph, const std::vector<Placement>& placements, NodeId root,
                                  Range own) {
  const Node& node = graph[root];
  if (node.kind != NodeKind::write || graph[node.operands[0].node].kind == NodeKind::blank) return own;
  const std::optional<Range>& old = placements[node.operands[0].node].values;
  const bool keeps_values =
      !node.scatters() || (node.combiner != Combiner::sum && node.combiner != Combiner::prod);
  return old && keeps_values ? std::optional(old->hull(own)) : std::nullopt;
}

// Calls `inspect` with the translation of a group of one, once its axes are split.
template <class Inspect>
Survey surveyed(const Graph& graph, const std::vector<Placement>& placements, Group group, Inspect inspect) {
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
    inspect(translator, group);
    const auto values = values_after(graph, placements, member.node, translator.fact_of(member.node).range);
    return {std::move(group), values};
  }
}

// Whether the order of a scatter's points cannot matter, as none meet or all that do store the same.
bool needs_no_order(const Graph& graph, const Translator& translator, const Group& group) {
  const Member& member = group.members.front();
  const Read target = describe(translator.kernel, member.node, translator.target);
  if (target.where && !may_repeat(group.region(*target.where))) return true;
  const Variables varying = translator.kernel.values[translator.fact_of(member.node).value].axes;
  const Extents own = group.element(graph, member).strides;
  for (int axis = 0; axis < std::ssize(own); ++axis)
    if (own[axis] == 0 && (varying & bit(axis)) != 0) return false;
  return graph[member.node].combiner == Combiner::last;
}

Store scatter_store(Translator& translator, const Buffer& buffer, Expr value, Combiner combiner) {
  Kernel& kernel = translator.kernel;
  Store store{kernel.buffer(buffer), translator.target, value.id, translator.target_exists};
  if (kernel.axes_with(Role::reduced) != 0) {
    store.update = combiner;
  } else {
    store.value = accumulate(combiner, {kernel.load(buffer, store.index, store.condition)}, {value})[0].id;
  }
  return store;
}

}  // namespace

Buffer buffer_of(const Graph& graph, NodeId node) {
  const Node& home = graph[graph.home(node)];
  return {graph.home(node), stored_type(home.dtype),
          home.kind == NodeKind::input ? home.alignment : fresh_alignment};
}

Survey survey(const Graph& graph, const std::vector<Placement>& placements, NodeId root) {
  Group group(graph, root);
  if (graph[root].scatters() && group.reduces()) {
    Group unordered = group;
    for (Axis& axis : unordered.axes) axis.role = Role::parallel;
    bool suffices = false;
    Survey result = surveyed(graph, placements, std::move(unordered),
                             [&](const Translator& translator, const Group& split) {
                               suffices = needs_no_order(graph, translator, split);
                             });
    if (suffices) return result;
  }
  return surveyed(graph, placements, std::move(group), [](const Translator&, const Group&) {});
}

Translation translate(const Graph& graph, const std::vector<Placement>& placements, const Group& group,
                      std::span<const Destination> destinations) {
  Translator translator(graph, placements, group);
  Kernel& kernel = translator.kernel;
  for (const auto& [member, buffer] : destinations) {
    const Expr value = cast({&kernel, translator.fact_of(member).value}, buffer.dtype);
    kernel.stores.push_back(
        graph[member].scatters()
            ? scatter_store(translator, buffer, value, graph[member].combiner)
            : Store{kernel.buffer(buffer), group.element(graph, *group.find(member)).index(), value.id});
  }
  std::vector<NodeId>& nodes = translator.computed;
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  std::vector<IndexHandling> indices;
  for (const auto& [place, handling] : translator.handling) indices.push_back(handling);
  return {std::move(kernel), std::move(nodes), std::move(indices)};
}

}  // namespace sinter::ir
