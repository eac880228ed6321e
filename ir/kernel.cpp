#include "ir/kernel.hpp"

#include <algorithm>

namespace sinter::ir {

Kernel::Kernel(std::vector<Axis> its_axes) : axes(std::move(its_axes)) {
  for (const Axis& axis : axes) indices.add_variable({0, axis.extent - 1});
}

ValueId Kernel::add(Value value) {
  std::uint64_t hash = mix(mix(value.index.hash(), value.number), static_cast<int>(value.op));
  value.axes = indices.variables(value.index);
  value.pass = 0;
  value.inputs = value.operands;
  indices.list_values(value.index, value.inputs);
  for (const ValueId operand : value.inputs) {
    hash = mix(hash, operand);
    value.axes |= values[operand].axes;
    value.pass = std::max(value.pass, values[operand].pass);
  }
  if (value.kind == ValueKind::reduce) {
    value.axes &= ~axes_with(Role::reduced);
    ++value.pass;
  }
  if (value.kind == ValueKind::scan) value.axes |= axes_with(Role::reduced);
  if (value.kind == ValueKind::cross) value.axes = axes_with(Role::reduced);
  const auto next = static_cast<ValueId>(values.size());
  const ValueId id = interner_.find_or_add(hash, next, [&](ValueId other) { return values[other] == value; });
  if (id == next) values.push_back(std::move(value));
  return id;
}

int Kernel::constant(Scalar value) {
  return add(
      {.kind = ValueKind::constant, .dtype = value.dtype, .number = static_cast<std::int64_t>(value.bits)});
}

int Kernel::op(Op op, DType result, std::span<const int> operands) {
  if (op == Op::cast) {
    if (const auto known = constant_of(operands[0])) return constant(known->cast(result));
    // Widening a narrow float and narrowing it again changes nothing.
    const Value& wide = values[operands[0]];
    if (is_narrow_float(result) && wide.kind == ValueKind::op && wide.op == Op::cast &&
        dtype(wide.operands[0]) == result)
      return wide.operands[0];
  }
  return add(
      {.kind = ValueKind::op, .dtype = result, .op = op, .operands = {operands.begin(), operands.end()}});
}

std::optional<Scalar> Kernel::constant_of(ValueId id) const {
  const Value& value = values[id];
  if (value.kind != ValueKind::constant) return std::nullopt;
  return Scalar{value.dtype, static_cast<std::uint64_t>(value.number)};
}

SmallVector<DType, 3> Kernel::operand_dtypes(ValueId value) const {
  SmallVector<DType, 3> dtypes;
  for (const ValueId operand : values[value].operands) dtypes.push_back(dtype(operand));
  return dtypes;
}

int Kernel::buffer(const Buffer& wanted) {
  const auto position = std::ranges::find(buffers, wanted.id, &Buffer::id) - buffers.begin();
  if (position == std::ssize(buffers)) buffers.push_back(wanted);
  return static_cast<int>(position);
}

int Kernel::function(const std::shared_ptr<const HostFunction>& wanted) {
  const auto position = std::ranges::find(functions, wanted) - functions.begin();
  if (position == std::ssize(functions)) functions.push_back(wanted);
  return static_cast<int>(position);
}

Expr Kernel::load(const Buffer& from, Index index, ValueId condition) {
  Value value{
      .kind = ValueKind::load, .dtype = from.dtype, .number = buffer(from), .index = std::move(index)};
  if (condition != always) value.operands = {condition};
  return {this, add(std::move(value))};
}

Expr Kernel::integer(Index index, DType dtype) {
  return {this, add({.kind = ValueKind::index, .dtype = dtype, .index = std::move(index)})};
}

Expr Kernel::nonnegative(Index index) {
  return {this, add({.kind = ValueKind::nonnegative, .dtype = DType::bool_, .index = std::move(index)})};
}

ValueId Kernel::both(ValueId a, ValueId b) {
  return a == always || b == always ? std::max(a, b) : (Expr{this, a} & Expr{this, b}).id;
}

Expr Kernel::checked(Expr value, const Check& check) {
  const Expr culprit = cast({this, check.culprit}, DType::int64);
  return {this, add({.kind = ValueKind::checked,
                     .dtype = value.dtype(),
                     .number = static_cast<std::int64_t>(check.kind),
                     .operands = {value.id, check.condition, culprit.id, culprit.integer(check.limit).id}})};
}

State Kernel::combine(ValueKind kind, Combiner combiner, const State& element) {
  Value whole{.kind = kind, .dtype = element[0].dtype(), .combiner = combiner};
  for (const Expr part : element) whole.operands.push_back(part.id);
  const ValueId id = add(std::move(whole));
  State parts = identity(*this, combiner, operand_dtypes(id));
  for (int k = 0; k < std::ssize(parts); ++k)
    parts[k].id = add({.kind = ValueKind::part, .dtype = parts[k].dtype(), .number = k, .operands = {id}});
  return parts;
}

std::vector<Index> Kernel::coordinates() const {
  std::vector<Index> all;
  for (int axis = 0; axis < std::ssize(axes); ++axis) all.push_back(coordinate(axis));
  return all;
}

Index Kernel::position(std::span<const int> of_axes) const {
  Index sum;
  for (const int axis : of_axes) sum = sum * axes[axis].extent + coordinate(axis);
  return sum;
}

SmallVector<ValueId, 4> Kernel::inputs_of(const Store& store) const {
  SmallVector<ValueId, 4> inputs = address_of(store);
  inputs.push_back(store.value);
  return inputs;
}

SmallVector<ValueId, 4> Kernel::address_of(const Store& store) const {
  SmallVector<ValueId, 4> inputs;
  if (store.condition != always) inputs.push_back(store.condition);
  indices.list_values(store.index, inputs);
  return inputs;
}

std::vector<ValueId> Kernel::needed_for(SmallVector<ValueId, 4> wanted,
                                        const std::function<bool(ValueId)>& is_given) const {
  std::vector<bool> seen(values.size());
  std::vector<ValueId> needed;
  while (!wanted.empty()) {
    const ValueId id = wanted.back();
    wanted.pop_back();
    if (seen[id] || (is_given && is_given(id))) continue;
    seen[id] = true;
    needed.push_back(id);
    for (const ValueId input : values[id].inputs) wanted.push_back(input);
  }
  std::ranges::sort(needed);
  return needed;
}

bool Kernel::updates_in_place() const {
  return std::ranges::any_of(values, [&](const Value& value) {
    return value.kind == ValueKind::load && writes(static_cast<int>(value.number));
  });
}

bool Kernel::scans() const { return std::ranges::count(values, ValueKind::scan, &Value::kind) > 0; }

// The stores tell, since one for each column must wait for the last row even if it uses no total.
bool Kernel::crosses() const {
  const Variables parallel = axes_with(Role::parallel);
  return points(parallel) > 1 && std::ranges::any_of(stores, [&](const Store& store) {
           return !store.update && along_row(store) && (indices.variables(store.index) & parallel) == 0;
         });
}

Variables Kernel::axes_with(Role role) const {
  Variables found = 0;
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    if (axes[axis].role == role) found |= bit(axis);
  return found;
}

std::vector<int> Kernel::list(Role role) const {
  std::vector<int> found;
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    if (axes[axis].role == role) found.push_back(axis);
  return found;
}

std::int64_t Kernel::points(Variables of_axes) const {
  std::int64_t count = 1;
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    if ((of_axes & bit(axis)) != 0) count *= axes[axis].extent;
  return count;
}

int Kernel::passes() const {
  int count = 0;
  for (const Store& store : stores)
    count = std::max(count, values[store.value].pass + (along_row(store) ? 1 : 0));
  return count;
}

bool Kernel::reads_back() const { return passes() > 1 || crosses(); }

std::int64_t Kernel::work() const {
  std::int64_t total = 0;
  for (const Value& value : values) total += cost_of(value);
  return total;
}

std::int64_t cost_of(const Value& value) {
  switch (value.kind) {
    case ValueKind::constant:
    case ValueKind::scalar:
    case ValueKind::part: return 0;
    case ValueKind::op: return info(value.op).cost;
    case ValueKind::call: return 8;
    case ValueKind::cross:
    case ValueKind::reduce: return is_simple(value.combiner) ? 2 : 10;
    case ValueKind::scan: return is_simple(value.combiner) ? 10 : 100;
    default: return 1;
  }
}

std::vector<Traffic> traffic_of(const Kernel& kernel) {
  std::vector<Traffic> traffic;
  const auto add = [&](int buffer, const Index& index, bool is_store) {
    const int element_bytes = bytes_of(kernel.buffers[buffer].dtype);
    const Variables axes = kernel.indices.variables(index);
    const std::int64_t elements = std::min(kernel.points(axes), kernel.indices.range(index).size());

    traffic.push_back({buffer, &index, is_store, element_bytes, elements * element_bytes, axes,
                       kernel.indices.irregular(index), kernel.indices.is_indirect(index)});
  };
  for (const Store& store : kernel.stores) add(store.buffer, store.index, true);
  for (const Value& value : kernel.values)
    if (value.kind == ValueKind::load) add(static_cast<int>(value.number), value.index, false);
  std::ranges::stable_sort(traffic, std::greater{}, &Traffic::bytes);
  return traffic;
}

std::optional<int> transposed_axis(const Kernel& kernel, std::span<const Traffic> traffic, int inner) {
  for (const Traffic& access : traffic) {
    if (access.bytes < traffic.front().bytes / 8 || std::abs(access.stride(inner)) <= 1) continue;
    for (const int axis : kernel.list(Role::parallel))
      if (access.stride(axis) == 1) return axis;
  }
  return std::nullopt;
}

KernelCopier::KernelCopier(const Kernel& from, Kernel& to, std::vector<Index> coordinates)
    : from_(from),
      to_(to),
      substitute_(from.indices, to.indices, std::move(coordinates),
                  [this](const Atom& atom) { return to_.as_index(copies_[atom.number], atom.range); }),
      copies_(from.values.size(), -1) {}

void KernelCopier::replace(ValueId combined, const State& with) {
  for (std::size_t id = combined; id < copies_.size(); ++id)
    if (const Value& value = from_.values[id]; value.kind == ValueKind::part && value.operands[0] == combined)
      copies_[id] = with[value.number].id;
}

void KernelCopier::copy_values(SmallVector<ValueId, 4> wanted) {
  for (const ValueId id :
       from_.needed_for(std::move(wanted), [&](ValueId each) { return copies_[each] >= 0; })) {
    Value value = from_.values[id];
    for (ValueId& operand : value.operands) operand = copies_[operand];
    if (value.has_index()) value.index = substitute_(value.index);
    if (value.kind == ValueKind::load) value.number = to_.buffer(from_.buffers[value.number]);
    if (value.kind == ValueKind::call) value.number = to_.function(from_.functions[value.number]);
    copies_[id] = to_.add(std::move(value));
  }
}

Expr KernelCopier::copy(ValueId value) {
  if (value == always) return {&to_, always};
  copy_values({value});
  return {&to_, copies_[value]};
}

State KernelCopier::copy_operands(ValueId value) {
  State operands;
  for (const ValueId operand : from_.values[value].operands) operands.push_back(copy(operand));
  return operands;
}

Index KernelCopier::copy(const Index& index) {
  SmallVector<ValueId, 4> values;
  from_.indices.list_values(index, values);
  copy_values(std::move(values));
  return substitute_(index);
}

Store KernelCopier::copy(const Store& store) {
  copy_values(from_.inputs_of(store));
  return {to_.buffer(from_.buffers[store.buffer]),
          substitute_(store.index),
          copies_[store.value],
          copy(store.condition).id,
          store.update,
          store.across};
}

// All values first, so that they keep their order.
void KernelCopier::copy_all_stores() {
  SmallVector<ValueId, 4> wanted;
  for (const Store& store : from_.stores)
    for (const ValueId input : from_.inputs_of(store)) wanted.push_back(input);
  copy_values(std::move(wanted));
  for (const Store& store : from_.stores) to_.stores.push_back(copy(store));
}

}  // namespace sinter::ir
