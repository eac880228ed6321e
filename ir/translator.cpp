// It recurses only through inlined nodes, whose depth is bounded. What is off that path is not inlined, so
// that the frames on it stay small.
#include "ir/translator.hpp"

#include "ir/float8.hpp"
#include "ir/legalize.hpp"
#include "ir/translate.hpp"

namespace sinter::ir {

Translator::Translator(const Graph& graph, const std::vector<Placement>& placements, const Group& group)
    : kernel(group.axes),
      graph_(graph),
      placements_(placements),
      drop_guards_(kernel.indices, kernel.indices, kernel.coordinates(), [this](const Atom& atom) {
        return kernel.as_index(static_cast<ValueId>(atom.number), atom.range);
      }) {
  constexpr std::size_t usual_size = 32;
  kernel.values.reserve(usual_size);
  for (const Member& member : group.members) members_[member.node] = &compute_member(group, member);
}

const Fact& Translator::compute_member(const Group& group, const Member& member) {
  const Node& node = graph_[member.node];
  const Request request{member.node, always, member.point.index()};
  if (node.scatters()) return scatter(request, group.reduces());
  if (node.kind == NodeKind::scan) return combine(request, ValueKind::scan);
  if (node.reduced_points() == 1) return compute(request);
  return combine(request, group.crosses(graph_, member) ? ValueKind::cross : ValueKind::reduce);
}

const Fact& Translator::combine(const Request& request, ValueKind kind) {
  const Node& node = graph_[request.node];
  computed.push_back(request.node);
  const bool scans = kind == ValueKind::scan;
  const Range counts =
      scans ? Range{1, node.extents[node.number]} : Range{node.reduced_points(), node.reduced_points()};
  Range values = all_values(node.dtype);
  State element = element_of(node, request.element, always, values);
  if (scans) element = as_state(node.combiner, std::move(element));
  if (kind == ValueKind::reduce && node.combiner == Combiner::sum) element = as_product(std::move(element));
  // A column's total is updated with one value.
  if (kind == ValueKind::cross && node.multiplies()) element = {element[0] * element[1]};
  const State state = kernel.combine(kind, node.combiner, element);
  return keep({cast(result_of(node.combiner, state), compute_type(node.dtype)).id,
               range_of(node.combiner, node.dtype, values, counts)});
}

// Where points may collide every position is a value, so that different terms mean different elements.
const Fact& Translator::scatter(const Request& request, bool may_collide) {
  const Node& node = graph_[request.node];
  computed.push_back(request.node);
  const Point point = kernel.indices.unravel(request.element, node.extents);
  const auto [element, checks] = locate(request, point, !may_collide);
  target = element;
  for (const Check& check : checks)
    target_exists = kernel.both(target_exists, kernel.checked(~Expr{&kernel, check.condition}, check).id);
  return read(node.operands[1], point, always);
}

const Fact& Translator::read(const Access& access, const Point& point, ValueId guard) {
  return read({access.node, guard, element_at(access, point)});
}

const Fact& Translator::read(const Request& request) {
  // What a member writes is part of an array, and its readers in the group read another part.
  if (const auto member = members_.find(request.node);
      member != members_.end() && graph_[request.node].kind != NodeKind::write)
    return *member->second;
  if (const auto known = known_.find(request); known != known_.end()) return *known->second;
  const Fact& fact =
      placements_[request.node].kind == Placement::Kind::inlined ? compute(request) : load(request);
  known_.emplace(request, &fact);
  return fact;
}

[[gnu::noinline]] Index Translator::element_at(const Access& access, const Point& point) {
  Index element = access.offset;
  for (std::size_t axis = 0; axis < point.size(); ++axis)
    element = element + point[axis] * access.strides[axis];
  return kernel.indices.recombine(std::move(element));
}

[[gnu::noinline]] const Fact& Translator::load(const Request& request) {
  const DType dtype = graph_[request.node].dtype;
  const Index& element = loaded.emplace_back(request.node, drop_guards_(request.element)).second;
  // An element that no guard had a say in is there whether or not the guard holds.
  const bool is_there = element == request.element && !kernel.indices.is_indirect(element);
  const Expr value = kernel.load(buffer_of(graph_, request.node), element, is_there ? always : request.guard);
  return keep(
      {cast(value, carried_type(dtype)).id, placements_[request.node].values.value_or(all_values(dtype))});
}

const Fact& Translator::compute(const Request& request) {
  const Node& node = graph_[request.node];
  if (node.is_formula()) return formula(node, request.element);
  computed.push_back(request.node);
  if (node.kind == NodeKind::reduce) return unrolled_reduction(node, request);
  Point point = kernel.indices.unravel(request.element, node.extents);
  if (node.kind == NodeKind::join) return join(node, std::move(point), request.guard);
  if (node.kind == NodeKind::gather) return gather(request, point);
  if (node.kind == NodeKind::write) return read(node.operands[1], point, request.guard);
  if (node.kind == NodeKind::function) return call(node, point, request.guard);
  std::array<const Fact*, 3> operands{};
  for (std::size_t k = 0; k < node.operands.size(); ++k)
    operands[k] = &read(node.operands[k], point, request.guard);
  return operate(node, std::span(operands).first(node.operands.size()), request.guard);
}

[[gnu::noinline]] const Fact& Translator::formula(const Node& node, const Index& element) {
  if (node.kind == NodeKind::iota)
    return keep(known_as(kernel.indices, kernel.integer(drop_guards_(element), node.dtype).id, element));
  const ValueKind kind = node.kind == NodeKind::scalar ? ValueKind::scalar : ValueKind::constant;
  const Expr value =
      cast({&kernel, kernel.add({.kind = kind, .dtype = stored_type(node.dtype), .number = node.number})},
           carried_type(node.dtype));
  if (kind == ValueKind::scalar || is_float(node.dtype)) return keep({value.id, all_values(node.dtype)});
  return keep(known_as(kernel.indices, value.id, kernel.constant_of(value.id)->as_int()));
}

[[gnu::noinline]] const Fact& Translator::operate(const Node& node, std::span<const Fact* const> operands,
                                                  ValueId guard) {
  Op op = node.op;
  if ((op == Op::floor_div || op == Op::floor_mod) && operands[0]->range.lo >= 0 &&
      operands[1]->range.lo >= 0)
    op = op == Op::floor_div ? Op::div : Op::rem;
  SmallVector<ValueId, 3> values;
  for (const Fact* operand : operands) values.push_back(operand->value);
  const DType source = graph_[node.operands.back().node].dtype;
  // As in a causal mask. An index is computed in no more bits than it needs.
  const bool orders_indices = (op == Op::lt || op == Op::le) && operands[0]->form && operands[1]->form;
  const ValueId value =
      orders_indices
          ? kernel.nonnegative(drop_guards_(*operands[1]->form - *operands[0]->form - (op == Op::lt ? 1 : 0)))
                .id
          : legalize(kernel, op, source, node.dtype, values, guard);
  if (value == values[0] && is_float8(source) == is_float8(node.dtype)) return *operands[0];
  return keep(deduce(kernel.indices, value, op, source, node.dtype, operands));
}

[[gnu::noinline]] const Fact& Translator::call(const Node& node, const Point& point, ValueId guard) {
  Value value{.kind = ValueKind::call, .dtype = node.dtype, .number = kernel.function(node.function)};
  for (const Access& operand : node.operands) value.operands.push_back(read(operand, point, guard).value);
  return keep({kernel.add(std::move(value)), all_values(node.dtype)});
}

// `values` becomes the range of the last operand, or of a product.
State Translator::element_of(const Node& node, const Index& position, ValueId guard, Range& values) {
  const Point point = kernel.indices.unravel(position, node.extents);
  State operands;
  for (const Access& operand : node.operands) {
    const Fact& fact = read(operand, point, guard);
    const DType dtype = graph_[operand.node].dtype;
    Expr value{&kernel, fact.value};
    // A factor is the same whether or not it went through memory.
    if (node.multiplies()) value = cast(cast(value, stored_type(dtype)), carried_type(dtype));
    operands.push_back(decoded(value, dtype));
    values = fact.range;
  }
  if (node.multiplies()) values = all_values(node.dtype);
  return operands;
}

// The one place where a multiplication and an addition may be rounded as one.
State Translator::as_product(State term) {
  const Value& value = kernel.values[term[0].id];
  if (term.size() > 1 || value.kind != ValueKind::op || value.op != Op::mul || !is_float(value.dtype))
    return term;
  return {{&kernel, value.operands[0]}, {&kernel, value.operands[1]}};
}

[[gnu::noinline]] const Fact& Translator::unrolled_reduction(const Node& node, const Request& request) {
  const std::int64_t length = node.reduced_points();
  SmallVector<DType, 2> dtypes;
  for (const Access& operand : node.operands) dtypes.push_back(compute_type(graph_[operand.node].dtype));
  State state = identity(kernel, node.combiner, dtypes);
  Range all, one;
  for (std::int64_t i = 0; i < length; ++i) {
    const State element = element_of(node, request.element * length + i, request.guard, one);
    state = accumulate(node.combiner, state, node.combiner == Combiner::sum ? as_product(element) : element);
    all = i == 0 ? one : all.hull(one);
  }
  return keep({cast(result_of(node.combiner, state), compute_type(node.dtype)).id,
               range_of(node.combiner, node.dtype, all, {length, length})});
}

// Each piece is computed under a guard of its own, so that it reads nothing and faults nowhere outside it.
[[gnu::noinline]] const Fact& Translator::join(const Node& node, Point point, ValueId guard) {
  const Index along = point[node.number];
  const Range values = kernel.indices.range(along);
  const auto holds = [&](const Index& nonnegative) {
    return kernel.nonnegative(drop_guards_(nonnegative)).id;
  };
  const Fact* joined = nullptr;
  for (std::size_t piece = node.operands.size(); piece-- > 0;) {
    const Range own{piece == 0 ? 0 : node.ends[piece - 1], node.ends[piece] - 1};
    if (!own.overlaps(values)) continue;
    const ValueId not_after = values.hi > own.hi ? holds(own.hi - along) : always;
    const ValueId not_before = values.lo < own.lo ? holds(along - own.lo) : always;
    point[node.number] = kernel.indices.within(along - own.lo, {0, own.hi - own.lo});
    const Fact& fact =
        read(node.operands[piece], point, kernel.both(guard, kernel.both(not_before, not_after)));
    joined = joined == nullptr
                 ? &fact
                 : &keep({select({&kernel, not_after}, {&kernel, fact.value}, {&kernel, joined->value}).id,
                          fact.range.hull(joined->range)});
  }
  return *joined;
}

[[gnu::noinline]] Translator::Located Translator::locate(const Request& request, const Point& point,
                                                         bool may_be_direct) {
  const Node& node = graph_[request.node];
  Located located{element_at(node.operands[0], point), {}};
  for (std::size_t k = 0; k < node.indexed.size(); ++k) {
    const Fact& index = read(node.operands[node.first_index() + k], point, request.guard);
    const Position position = position_of(kernel, index, node.indexed[k], may_be_direct);
    located.element = located.element + position.index * node.indexed[k].stride;
    if (position.check) located.checks.push_back(*position.check);
    handling.try_emplace({request.node, k}, position.handling).first->second |= position.handling;
  }
  located.element = kernel.indices.recombine(std::move(located.element));
  return located;
}

// The checks go on the result, since a source may be the same at every position.
[[gnu::noinline]] const Fact& Translator::gather(const Request& request, const Point& point) {
  const auto [element, checks] = locate(request, point, true);
  const Fact* result = &read({graph_[request.node].operands[0].node, request.guard, element});
  for (Check check : checks) {
    check.condition = kernel.both(check.condition, request.guard);
    result = &keep({kernel.checked({&kernel, result->value}, check).id, result->range});
  }
  return *result;
}

}  // namespace sinter::ir
