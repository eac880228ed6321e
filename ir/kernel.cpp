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
  for (const ValueId operand : value.operands) {
    hash = mix(hash, operand);
    value.axes |= values[operand].axes;
    value.pass = std::max(value.pass, values[operand].pass);
  }
  if (value.kind == ValueKind::reduce) {
    value.axes &= ~axes_with(Role::reduced);
    ++value.pass;
  }
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry)
    if (values[entry->second] == value) return entry->second;
  by_hash_.emplace(hash, values.size());
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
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

bool Kernel::reads_back() const { return passes() > 1; }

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
    case ValueKind::reduce: return result_part(value.combiner) == 0 ? 2 : 10;
    default: return 1;
  }
}

std::vector<Traffic> traffic_of(const Kernel& kernel) {
  std::vector<Traffic> traffic;
  const auto add = [&](int buffer, const Index& index, bool is_store) {
    const int element_bytes = bytes_of(kernel.buffers[buffer].dtype);
    const Variables axes = kernel.indices.variables(index);
    const Range range = kernel.indices.range(index);
    const std::int64_t elements = std::min(kernel.points(axes), range.hi - range.lo + 1);
    traffic.push_back({buffer, &index, is_store, element_bytes, elements * element_bytes, axes,
                       kernel.indices.irregular(index)});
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
      substitute_(from.indices, to.indices, std::move(coordinates)),
      copies_(from.values.size(), -1) {}

void KernelCopier::copy_values(std::vector<ValueId> wanted) {
  std::vector<bool> needed(from_.values.size());
  while (!wanted.empty()) {
    const ValueId id = wanted.back();
    wanted.pop_back();
    if (needed[id] || copies_[id] >= 0) continue;
    needed[id] = true;
    wanted.insert(wanted.end(), from_.values[id].operands.begin(), from_.values[id].operands.end());
  }
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) continue;
    Value value = from_.values[id];
    for (ValueId& operand : value.operands) operand = copies_[operand];
    if (value.has_index()) value.index = substitute_(value.index);
    if (value.kind == ValueKind::load) value.number = to_.buffer(from_.buffers[value.number]);
    copies_[id] = to_.add(std::move(value));
  }
}

ValueId KernelCopier::copy(ValueId value) {
  copy_values({value});
  return copies_[value];
}

void KernelCopier::copy(std::span<const Store> stores) {
  std::vector<ValueId> stored;
  for (const Store& store : stores) stored.push_back(store.value);
  copy_values(std::move(stored));
  for (const Store& store : stores)
    to_.stores.push_back(
        {to_.buffer(from_.buffers[store.buffer]), substitute_(store.index), copies_[store.value]});
}

}  // namespace sinter::ir
