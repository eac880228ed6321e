#include "ir/lower/evaluate.hpp"

#include <algorithm>

namespace sinter::ir {

Evaluator::Evaluator(const Kernel& kernel, const Nest& nest, LoopBuilder& builder, LoopIndices& indices,
                     Memory& memory)
    : kernel_(kernel), nest_(nest), builder_(builder), indices_(indices), memory_(memory) {
  for (int word = 0; word < std::ssize(kernel.buffers); ++word) {
    const bool written = std::ranges::count(kernel.stores, word, &Store::buffer) > 0;
    memory.add_buffer({Space::global, kernel.buffers[word].dtype, word, written},
                      kernel.buffers[word].alignment);
  }
  for (const Value& value : kernel.values)
    if (value.kind == ValueKind::scalar) scalars_.push_back(static_cast<int>(value.number));
}

std::vector<Expr> Evaluator::evaluate(const Pass& pass, const Point& point) {
  Substitution at_point(kernel_.indices, indices_.pool, point.coordinates);
  std::vector<Expr> values(kernel_.values.size());
  for (const ValueId id : pass.values) {
    const bool recalled = std::ranges::count(pass.recalled, id) > 0;
    values[id] =
        recalled ? memory_.load(scratch(id, point)) : emit(kernel_.values[id], values, point, at_point);
  }
  for (const ValueId id : pass.kept) memory_.store(scratch(id, point), values[id]);
  return values;
}

Expr Evaluator::emit(const Value& value, const std::vector<Expr>& values, const Point& point,
                     Substitution& at_point) {
  const auto operand = [&](std::size_t k) { return values[value.operands[k]]; };
  switch (value.kind) {
    case ValueKind::constant:
      return {&builder_, builder_.constant({value.dtype, static_cast<std::uint64_t>(value.number)})};
    case ValueKind::scalar: {
      const auto word =
          kernel_.buffers.size() + (std::ranges::find(scalars_, value.number) - scalars_.begin());
      return builder_.pure({.code = Code::argument, .type = {value.dtype}, .immediate = word});
    }
    case ValueKind::index: return cast(indices_.emit(at_point(value.index)), value.dtype);
    case ValueKind::nonnegative: return indices_.nonnegative(at_point(value.index));
    case ValueKind::load: {
      Site source = site(static_cast<int>(value.number), value.index, point, at_point);
      if (!value.operands.empty()) {
        source.mask = source.mask & operand(0) & inside(point, value.axes);
        source.pack = {};
      }
      return memory_.load(source);
    }
    case ValueKind::op: {
      SmallVector<int, 3> operands;
      for (const ValueId id : value.operands) operands.push_back(values[id].id);
      return {&builder_, builder_.op(value.op, value.dtype, operands)};
    }
    case ValueKind::checked: {
      const std::array report{operand(1) & inside(point, value.axes), operand(2), operand(3)};
      Instr fault{.code = Code::fault, .immediate = static_cast<std::uint64_t>(value.number)};
      const int lanes =
          std::max({builder_.lanes(report[0]), builder_.lanes(report[1]), builder_.lanes(report[2])});
      for (const Expr part : report) fault.operands.push_back(builder_.splat(part, lanes).id);
      builder_.pure(std::move(fault));
      return operand(0);
    }
    case ValueKind::part: return finished_.at({point.row, value.operands[0]})[value.number];
    case ValueKind::reduce: break;
  }
  internal_error("a reduction was used other than through its parts");
}

Expr Evaluator::inside(const Point& point, Variables axes) {
  Expr all = builder_.boolean(true);
  for (const Point::Mask& mask : point.masks)
    if ((mask.axes & axes) != 0) all = all & mask.inside;
  return all;
}

Site Evaluator::site(int buffer, const Index& index, const Point& point) {
  Substitution at_point(kernel_.indices, indices_.pool, point.coordinates);
  return site(buffer, index, point, at_point);
}

Site Evaluator::site(int buffer, const Index& index, const Point& point, Substitution& at_point) {
  const bool packs = point.pack_axis >= 0 && index.coefficient(point.pack_axis) == 1 &&
                     (kernel_.indices.irregular(index) & bit(point.pack_axis)) == 0;
  return {buffer, at_point(index), inside(point, kernel_.indices.variables(index)),
          packs ? point.pack : Pack{}};
}

Site Evaluator::scratch(ValueId value, const Point& point) {
  const int columns = nest_.reduced.back().has_lanes ? 1 : nest_.parallel.back().width;
  const auto [entry, is_new] = scratch_.try_emplace({point.row, value});
  if (is_new) {
    std::int64_t elements = columns;
    for (const Level& level : nest_.reduced) elements *= round_up(level.extent, level.step());
    entry->second = memory_.add_scratch(kernel_.dtype(value), elements);
  }
  return {entry->second, point.place * columns + (columns > 1 && point.has_lanes ? indices_.lane() : 0),
          builder_.boolean(true)};
}

}  // namespace sinter::ir
