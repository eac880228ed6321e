// The last step in building a graph: a result that is only copied over an input gets that input's memory.
#include "ir/graph.hpp"
#include "ir/host_code.hpp"

#include <algorithm>

namespace sinter::ir {

bool Node::is_plain_copy(DType source, std::int64_t source_elements) const {
  return kind == NodeKind::map && op == Op::cast && source == dtype && reaches_all_in_order(source_elements);
}

bool Node::reaches_all_in_order(std::int64_t elements) const {
  return points() == elements && operands[0].offset == 0 && operands[0].strides == row_major(extents);
}

void Graph::compute_results_in_place() {
  // Most graphs write no input, and a lazy one is built again at each evaluation.
  const auto lies_in_input = [&](NodeId id) { return nodes_[home(id)].kind == NodeKind::input; };
  if (std::ranges::none_of(outputs, lies_in_input)) return;

  std::vector<NodeId> last_reader(nodes_.size(), -1);  // but for the write that overwrites it
  std::vector<bool> is_spoken_for(nodes_.size());      // it is overwritten, or is an output
  for (NodeId id = 0; id < size(); ++id) {
    const bool writes = nodes_[id].kind == NodeKind::write;
    for (const Access& operand : std::span(nodes_[id].operands).subspan(writes ? 1 : 0))
      last_reader[operand.node] = id;
    for (const int k : overwritten_operands(nodes_[id])) is_spoken_for[nodes_[id].operands[k].node] = true;
  }
  for (const NodeId output : outputs) is_spoken_for[output] = true;

  const auto copied_by = [&](NodeId id) -> NodeId {
    if (!nodes_[id].is_computed()) return -1;
    const NodeId source = nodes_[id].operands[0].node;
    return nodes_[id].is_plain_copy(nodes_[source].dtype, elements(source)) ? source : -1;
  };
  const auto is_movable = [&](NodeId id) {
    return id >= 0 && nodes_[id].is_computed() && !nodes_[id].call && !is_spoken_for[id] &&
           !lies_in_input(id);
  };

  for (NodeId& output : outputs) {
    const Node& write = nodes_[output];
    const NodeId input = home(output);
    if (write.kind != NodeKind::write || write.scatters() || write.call || !lies_in_input(output) ||
        last_reader[output] >= 0 || !write.reaches_all_in_order(elements(input)))
      continue;
    const NodeId old = write.operands[0].node;
    NodeId result = write.operands[1].node;
    while (is_movable(copied_by(result))) result = copied_by(result);

    // The writes that lead to it, last first, and then the array that they start from.
    std::vector<NodeId> chain{result};
    while (nodes_[chain.back()].kind == NodeKind::write)
      chain.push_back(nodes_[chain.back()].operands[0].node);
    if (std::ranges::any_of(chain, [&](NodeId id) { return nodes_[id].call != nullptr; })) continue;
    const NodeId base = chain.back();
    if (chain.size() > 1 && copied_by(base) == old && last_reader[base] < 0 &&
        last_reader[old] < chain.end()[-2]) {
      chain.pop_back();
      nodes_[chain.back()].operands[0].node = old;
    } else if (old != input || last_reader[input] >= 0) {
      continue;
    }
    for (const NodeId id : chain) homes_[id] = input;
    output = result;
  }
}

}  // namespace sinter::ir
