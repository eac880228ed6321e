#include "ir/graph.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// An inlined join tests every piece at every element, so a longer one is assembled in memory.
constexpr std::size_t max_inlined_pieces = 16;

std::int64_t piece_length(const Node& join, std::size_t piece) {
  return join.ends[piece] - (piece == 0 ? 0 : join.ends[piece - 1]);
}

template <class Sink>
void serialise(const Node& node, Sink&& put) {
  put(static_cast<int>(node.kind) | static_cast<int>(node.dtype) << 4 | static_cast<int>(node.op) << 10 |
      static_cast<int>(node.combiner) << 18 | node.alignment << 22);
  put(node.number);
  put(std::ssize(node.extents) | std::ssize(node.operands) << 8);
  for (const std::int64_t extent : node.extents) put(extent);
  for (const std::int64_t end : node.ends) put(end);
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
  if (kind != NodeKind::join) return points();
  return points() / extents[number] * piece_length(*this, operand);
}

Range Node::reach(std::size_t operand) const {
  const Access& access = operands[operand];
  Range range{access.offset, access.offset};
  for (std::int64_t axis = 0; axis < std::ssize(extents); ++axis) {
    const std::int64_t extent =
        kind == NodeKind::join && axis == number ? piece_length(*this, operand) : extents[axis];
    (access.strides[axis] < 0 ? range.lo : range.hi) += (extent - 1) * access.strides[axis];
  }
  return range;
}

std::string_view Node::name() const {
  switch (kind) {
    case NodeKind::input: return "input";
    case NodeKind::scalar: return "scalar";
    case NodeKind::constant: return "constant";
    case NodeKind::iota: return "arange";
    case NodeKind::blank: return "empty";
    case NodeKind::map: return info(op).name;
    case NodeKind::join: return "concat";
    case NodeKind::reduce: return name_of(combiner);
    case NodeKind::write: return "assign";
  }
  internal_error("unknown kind of node");
}

Extents row_major(const Extents& extents) {
  Extents strides = extents;
  std::int64_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) strides[axis] = stride;
  return strides;
}

void coalesce(Node& node) {
  const bool joins = node.kind == NodeKind::join;
  const bool reduces = node.kind == NodeKind::reduce;
  const auto remove = [&](std::int64_t axis) {
    node.extents.erase(&node.extents[axis]);
    for (Access& operand : node.operands) operand.strides.erase(&operand.strides[axis]);
    if ((joins || reduces) && axis < node.number) --node.number;
  };
  for (auto axis = std::ssize(node.extents); axis-- > 0;)
    if (node.extents[axis] == 1 && !(joins && axis == node.number)) remove(axis);

  for (auto inner = std::ssize(node.extents) - 1; inner > 0; --inner) {
    const std::int64_t outer = inner - 1;
    const bool apart = ((joins || reduces) && inner == node.number) || (joins && outer == node.number);
    const auto continues = [&](const Access& operand) {
      return operand.strides[outer] == operand.strides[inner] * node.extents[inner];
    };
    if (apart || !std::ranges::all_of(node.operands, continues)) continue;
    node.extents[inner] *= node.extents[outer];
    remove(outer);
  }
}

NodeId Graph::add(Node node, bool overwritten) {
  if (node.kind == NodeKind::write) return add_write(std::move(node));
  if (node.kind == NodeKind::join && node.operands.size() > max_inlined_pieces) return assemble(node);
  if (overwritten || node.kind == NodeKind::blank) return append(std::move(node));

  std::uint64_t hash = 0;
  serialise(node, [&](std::int64_t word) { hash = mix(hash, word); });
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry)
    if (nodes_[entry->second] == node) return entry->second;
  by_hash_.emplace(hash, size());
  return append(std::move(node));
}

NodeId Graph::append(Node node) {
  homes_.push_back(node.kind == NodeKind::write ? home(node.operands[0].node) : size());
  nodes_.push_back(std::move(node));
  return size() - 1;
}

// The new elements become a node of their own. Fusion then decides, like for any other pair, whether they can
// go straight to their place or must wait in a temporary because computing them reads it.
NodeId Graph::add_write(Node write) {
  Node elements{.kind = NodeKind::map,
                .dtype = write.dtype,
                .op = Op::cast,
                .extents = write.extents,
                .operands = {write.operands[1]}};
  coalesce(elements);
  write.operands[1] = {append(std::move(elements)), 0, row_major(write.extents)};
  return append(std::move(write));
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
  for (const Node& node : nodes_) serialise(node, [&](std::int64_t word) { key.push_back(word); });
  key.insert(key.end(), outputs.begin(), outputs.end());
}

}  // namespace sinter::ir
