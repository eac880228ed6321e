#include "ir/graph.hpp"

#include "ir/host_code.hpp"
#include "ir/product.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace sinter::ir {
namespace {

// An inlined join tests every piece at every element, so a longer one is assembled in memory.
constexpr std::size_t max_inlined_pieces = 16;

// How many writes back a read looks for the values that it would find.
constexpr int writes_searched = 16;

std::int64_t piece_length(const Node& join, std::size_t piece) {
  return join.ends[piece] - (piece == 0 ? 0 : join.ends[piece - 1]);
}

std::string_view scan_name(Combiner combiner) {
  switch (combiner) {
    case Combiner::sum: return "cumsum";
    case Combiner::prod: return "cumprod";
    case Combiner::min: return "cummin";
    case Combiner::max: return "cummax";
    default: return "logcumsumexp";
  }
}

template <class Sink>
void serialise(const Node& node, Sink&& put) {
  put(static_cast<int>(node.kind) | static_cast<int>(node.dtype) << 4 | static_cast<int>(node.op) << 10 |
      static_cast<int>(node.combiner) << 18 | node.alignment << 22);
  put(node.number);
  put(std::ssize(node.extents) | std::ssize(node.indexed) << 8 | std::ssize(node.operands) << 16 |
      std::ssize(node.ends) << 40);
  for (const std::int64_t extent : node.extents) put(extent);
  for (const std::int64_t end : node.ends) put(end);
  if (node.function) put(node.function->id);
  for (const IndexedAxis& axis : node.indexed)
    for (const std::int64_t word : {axis.extent, axis.stride,
                                    static_cast<std::int64_t>(axis.rules.operation) << 2 |
                                        int{axis.rules.check_bounds} << 1 | int{axis.rules.wrap}})
      put(word);
  for (const Access& operand : node.operands) {
    put(operand.node);
    put(operand.offset);
    for (const std::int64_t stride : operand.strides) put(stride);
  }
}

}  // namespace

std::int64_t Node::reduced_points() const {
  return kind == NodeKind::reduce ? product(std::span(extents).subspan(number)) : 1;
}

std::int64_t Node::points_reading(std::size_t operand) const {
  if (call) return ends[operand];
  if (kind == NodeKind::join) return points() / extents[number] * piece_length(*this, operand);
  std::int64_t count = points();
  // One index serves a whole row.
  if (operand >= first_index())
    for (auto rank = extents.size(); rank > 0 && operands[operand].strides[rank - 1] == 0; --rank)
      count /= extents[rank - 1];
  return count;
}

bool Node::multiplies_matrices() const {
  if (!multiplies()) return false;
  // One operand's rows are the axes along which the other stays the same.
  std::array<std::int64_t, 2> sides{1, 1};
  for (std::int64_t axis = 0; axis < number; ++axis)
    for (const int k : {0, 1})
      if (operands[k].strides[axis] != 0 && operands[1 - k].strides[axis] == 0) sides[k] *= extents[axis];
  return is_worth_tiles(sides[0], sides[1], reduced_points());
}

Region Node::region(std::size_t operand) const {
  if (call) return {operands[operand].offset, {ends[operand]}, {1}};
  Region read{operands[operand].offset, extents, operands[operand].strides};
  if (kind == NodeKind::join) read.extents[number] = piece_length(*this, operand);
  if (operand > 0) return read;
  for (const IndexedAxis& axis : indexed) {
    read.extents.push_back(axis.extent);
    read.strides.push_back(axis.stride);
  }
  return read;
}

std::string_view Node::name() const {
  if (call) return call->definition->name;
  switch (kind) {
    case NodeKind::input: return "input";
    case NodeKind::scalar: return "scalar";
    case NodeKind::constant: return "constant";
    case NodeKind::iota: return "arange";
    case NodeKind::blank: return "empty";
    case NodeKind::map: return info(op).name;
    case NodeKind::join: return "concat";
    case NodeKind::reduce: return multiplies() ? "matmul" : name_of(combiner);
    case NodeKind::scan: return scan_name(combiner);
    case NodeKind::function: return function->name;
    case NodeKind::call: break;
    case NodeKind::gather:
    case NodeKind::scatter:
    case NodeKind::write: return indexed.empty() ? "assign" : name_of(indexed.front().rules.operation);
  }
  internal_error("unknown kind of node");
}

void coalesce(Node& node) {
  const bool has_axis = node.kind == NodeKind::join || node.kind == NodeKind::scan;
  const bool reduces = node.kind == NodeKind::reduce;
  const auto remove = [&](std::int64_t axis) {
    node.extents.erase(&node.extents[axis]);
    for (Access& operand : node.operands) operand.strides.erase(&operand.strides[axis]);
    if ((has_axis || reduces) && axis < node.number) --node.number;
  };
  for (auto axis = std::ssize(node.extents); axis-- > 0;)
    if (node.extents[axis] == 1 && !(has_axis && axis == node.number)) remove(axis);

  for (auto inner = std::ssize(node.extents) - 1; inner > 0; --inner) {
    const std::int64_t outer = inner - 1;
    const bool apart = ((has_axis || reduces) && inner == node.number) || (has_axis && outer == node.number);
    const auto continues = [&](const Access& operand) {
      return operand.strides[outer] == operand.strides[inner] * node.extents[inner];
    };
    if (apart || !std::ranges::all_of(node.operands, continues)) continue;
    node.extents[inner] *= node.extents[outer];
    remove(outer);
  }
}

NodeId Graph::add(Node node, bool overwritten) {
  if (node.call) return add_call(std::move(node));
  read_through_writes(node);
  if (node.kind == NodeKind::write) return add_write(std::move(node));
  if (node.kind == NodeKind::join && node.operands.size() > max_inlined_pieces) return assemble(node);
  if (overwritten || node.kind == NodeKind::blank) return append(std::move(node));

  std::uint64_t hash = 0;
  serialise(node, [&](std::int64_t word) { hash = mix(hash, word); });
  const NodeId id = interner_.find_or_add(hash, size(), [&](NodeId other) { return nodes_[other] == node; });
  return id < size() ? id : append(std::move(node));
}

NodeId Graph::append(Node node) {
  homes_.push_back(node.kind == NodeKind::write ? home(node.operands[0].node) : size());
  nodes_.push_back(std::move(node));
  return size() - 1;
}

// What reads just what a write stored takes it from the write's operand, and so can share its kernel.
void Graph::read_through_writes(Node& node) const {
  const bool needs_array = node.kind == NodeKind::write || node.kind == NodeKind::gather;
  for (std::size_t k = needs_array ? 1 : 0; k < node.operands.size(); ++k) {
    const Node* write = &nodes_[node.operands[k].node];
    for (int step = 0;
         step < writes_searched && write->kind == NodeKind::write && !write->scatters() && !write->call;
         ++step) {
      const Region read = node.region(k), written = write->region(0);
      if (auto strides = strides_within(read, written))
        node.operands[k] = {write->operands[1].node, 0, std::move(*strides)};
      if (may_overlap(read, written)) break;
      write = &nodes_[write->operands[0].node];
    }
  }
}

NodeId Graph::add_copy(Access source, Extents extents) {
  Node copy{.kind = NodeKind::map,
            .dtype = nodes_[source.node].dtype,
            .op = Op::cast,
            .extents = std::move(extents),
            .operands = {std::move(source)}};
  coalesce(copy);
  return append(std::move(copy));
}

NodeId Graph::add_scatter(Node scatter, std::int64_t elements, bool base_is_spare) {
  Access& base = scatter.operands[0];
  if (!base_is_spare) base.node = add_copy({base.node, 0, {1}}, {elements});
  scatter.kind = NodeKind::write;
  return add(std::move(scatter));
}

// The new elements become a node of their own. Fusion then decides, like for any other pair, whether they can
// go straight to their place or must wait in a temporary because computing them reads it. A scatter
// needs that only for an operand that is the array itself.
NodeId Graph::add_write(Node write) {
  for (Access& operand : std::span(write.operands).subspan(1))
    if (!write.scatters() || operand.node == write.operands[0].node)
      operand = {add_copy(operand, write.extents), 0, row_major(write.extents)};
  coalesce(write);
  return append(std::move(write));
}

// A kernel takes its tensors in memory, even those that are only a number.
NodeId Graph::add_call(Node result) {
  for (const Binding& binding : result.call->bindings) {
    if (binding.kind != Binding::Kind::input || binding.operand < 0) continue;
    Access& access = result.operands[first_operand_of_call(result) + binding.operand];
    if (const Node& source = nodes_[access.node]; source.is_formula())
      access.node =
          add({.kind = NodeKind::map, .dtype = source.dtype, .op = Op::cast, .operands = {{access.node}}});
  }
  return append(std::move(result));
}

void Graph::choose_functions(bool is_gpu) {
  for (Node& node : nodes_) {
    if (node.kind != NodeKind::function) continue;
    if (is_gpu) {
      node.operands.pop_back();
    } else {
      node = {.kind = NodeKind::map,
              .dtype = node.dtype,
              .op = Op::cast,
              .extents = node.extents,
              .operands = {node.operands.back()}};
    }
  }
}

NodeId Graph::assemble(const Node& join) {
  NodeId array = append({.kind = NodeKind::blank, .dtype = join.dtype, .extents = {join.points()}});
  const Extents strides = row_major(join.extents);
  std::int64_t begin = 0;
  for (std::size_t piece = 0; piece < join.operands.size(); begin = join.ends[piece++]) {
    Node write{.kind = NodeKind::write,
               .dtype = join.dtype,
               .extents = join.extents,
               .operands = {{array, begin * strides[join.number], strides}, join.operands[piece]}};
    write.extents[join.number] = join.ends[piece] - begin;
    coalesce(write);
    array = add_write(std::move(write));
  }
  return array;
}

std::int64_t Graph::elements(NodeId id) const {
  const Node& node = nodes_[home(id)];
  return node.points() / node.reduced_points();
}

void Graph::append_to(Key& key) const {
  key.push_back(size());
  std::map<const HostCall*, std::int64_t> calls;
  for (const Node& node : nodes_) {
    serialise(node, [&](std::int64_t word) { key.push_back(word); });
    if (!node.call) continue;
    const auto [entry, is_new] = calls.try_emplace(node.call.get(), std::ssize(calls));
    key.insert(key.end(), {entry->second, node.call->id});
    if (is_new) node.call->append_to(key);
  }
  for (const NodeId output : outputs) key.insert(key.end(), {output, home(output)});
}

}  // namespace sinter::ir
