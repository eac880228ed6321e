#include "ir/lower/evaluate.hpp"

#include "ir/lower/staging.hpp"

#include <algorithm>

namespace sinter::ir {

Frame::Frame(Workbench& bench, const Point& point)
    : point(point),
      values(bench.kernel.values.size()),
      bench_(bench),
      substitute_(bench.kernel.indices, bench.indices.pool, point.coordinates, [this](const Atom& atom) {
        return bench_.indices.value(values[atom.number], atom.range);
      }) {}

Expr Frame::inside(Variables axes) const {
  Expr all = bench_.builder.boolean(true);
  for (const Point::Mask& mask : point.masks)
    if ((mask.axes & axes) != 0) all = all & mask.inside;
  return all;
}

Site Frame::site(int buffer, const Index& index) {
  const IndexPool& pool = bench_.kernel.indices;
  const bool packs = point.pack_axis >= 0 && index.coefficient(point.pack_axis) == 1 &&
                     (pool.irregular(index) & bit(point.pack_axis)) == 0;
  return {buffer, at(index), inside(pool.variables(index)), packs ? point.pack : Pack{}};
}

State Frame::operands_of(ValueId value) const {
  State operands;
  for (const ValueId operand : bench_.kernel.values[value].operands) operands.push_back(values[operand]);
  return operands;
}

Evaluator::Evaluator(Workbench& bench, const Staging& staging)
    : bench_(bench), staging_(staging), kernel_(bench.kernel), builder_(bench.builder), windows_(bench) {
  for (const Value& value : kernel_.values)
    if (value.kind == ValueKind::scalar) scalars_.push_back(static_cast<int>(value.number));
}

void Evaluator::evaluate(const Pass& pass, std::span<const ValueId> values, Frame& frame) {
  for (const ValueId id : values) {
    const bool recalled = std::ranges::count(pass.recalled, id) > 0;
    frame.values[id] =
        recalled ? bench_.memory.load(scratch(id, frame.point)) : emit(kernel_.values[id], frame);
  }
}

void Evaluator::keep(const Pass& pass, const Frame& frame) {
  for (const ValueId id : pass.kept) bench_.memory.store(scratch(id, frame.point), frame.values[id]);
}

Expr Evaluator::emit(const Value& value, Frame& frame) {
  switch (value.kind) {
    case ValueKind::constant:
      return {&builder_, builder_.constant({value.dtype, static_cast<std::uint64_t>(value.number)})};
    case ValueKind::scalar: {
      const auto word =
          kernel_.buffers.size() + (std::ranges::find(scalars_, value.number) - scalars_.begin());
      return builder_.pure({.code = Code::argument, .type = {value.dtype}, .immediate = word});
    }
    case ValueKind::index: return cast(bench_.indices.emit(frame.at(value.index)), value.dtype);
    case ValueKind::nonnegative: {
      const Index index = frame.at(value.index);
      const Range range = bench_.indices.pool.range(index);
      const bool is_settled = (range.lo >= 0 || range.hi < 0) && !bench_.indices.pool.is_indirect(index);
      return is_settled ? builder_.boolean(range.lo >= 0) : bench_.indices.nonnegative(index);
    }
    case ValueKind::load: {
      Site source = staging_.site(frame, static_cast<int>(value.number), value.index);
      if (!value.operands.empty()) {
        source.mask = source.mask & frame.values[value.operands[0]] & frame.inside(value.axes);
        source.pack = {};
      } else if (const std::optional<Expr> picked = windows_.load(source)) {
        return *picked;
      }
      return bench_.memory.load(source);
    }
    case ValueKind::op: {
      SmallVector<int, 3> operands;
      for (const ValueId id : value.operands) operands.push_back(frame.values[id].id);
      return {&builder_, builder_.op(value.op, value.dtype, operands)};
    }
    case ValueKind::call: {
      Instr call{
          .code = Code::call, .type = {value.dtype}, .immediate = static_cast<std::uint64_t>(value.number)};
      for (const ValueId id : value.operands)
        call.type.lanes = std::max(call.type.lanes, builder_.lanes(frame.values[id]));
      for (const ValueId id : value.operands)
        call.operands.push_back(builder_.splat(frame.values[id], call.type.lanes).id);
      return builder_.pure(std::move(call));
    }
    case ValueKind::checked:
      if (frame.reports_faults) report(value, frame);
      return frame.values[value.operands[0]];
    case ValueKind::part: {
      const ValueId whole = value.operands[0];
      const bool scans = kernel_.values[whole].kind == ValueKind::scan;
      return (scans ? frame.scanned.at(whole) : finished_.at({frame.point.row, whole}))[value.number];
    }
    case ValueKind::cross:
    case ValueKind::reduce:
    case ValueKind::scan: break;
  }
  internal_error("a reduction or a scan was used other than through its parts");
}

void Evaluator::report(const Value& checked, const Frame& frame) {
  const ValueId condition = checked.operands[1], culprit = checked.operands[2];
  const Variables axes = kernel_.values[condition].axes | kernel_.values[culprit].axes;
  const std::array parts{frame.values[condition] & frame.inside(axes), frame.values[culprit],
                         frame.values[checked.operands[3]]};
  Instr fault{.code = Code::fault, .immediate = static_cast<std::uint64_t>(checked.number)};
  const int lanes = std::max(builder_.lanes(parts[0]), builder_.lanes(parts[1]));
  for (const Expr part : parts) fault.operands.push_back(builder_.splat(part, lanes).id);
  builder_.pure(std::move(fault));
}

Site Evaluator::scratch(ValueId value, const Point& point) {
  const Nest& nest = bench_.nest;
  const int columns = nest.reduced.back().has_lanes ? 1 : nest.parallel.back().width;
  const auto [entry, is_new] = scratch_.try_emplace({point.row, value});
  if (is_new) {
    std::int64_t elements = columns;
    for (const Level& level : nest.reduced) elements *= round_up(level.extent, level.step());
    if (bench_.schedule.row_start) elements += nest.reduced.back().width;
    entry->second = bench_.memory.add_scratch(kernel_.dtype(value), elements);
  }
  return {entry->second, point.place * columns + (columns > 1 && point.has_lanes ? bench_.indices.lane() : 0),
          builder_.boolean(true)};
}

}  // namespace sinter::ir
