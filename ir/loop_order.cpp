#include "ir/loop_order.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// The largest access that moves along both axes decides.
bool lies_outside(std::span<const Traffic> traffic, int a, int b) {
  for (const Traffic& access : traffic) {
    const std::int64_t along_a = std::abs(access.stride(a)), along_b = std::abs(access.stride(b));
    if (along_a != 0 && along_b != 0 && along_a != along_b) return along_a > along_b;
  }
  return false;
}

bool steps_as_one(const Kernel& kernel, int outer, int inner) {
  const auto continues = [&](const Index& index) {
    return index.coefficient(outer) == index.coefficient(inner) * kernel.axes[inner].extent;
  };
  return kernel.axes[outer].role == kernel.axes[inner].role &&
         std::ranges::all_of(kernel.values, continues, &Value::index) &&
         std::ranges::all_of(kernel.stores, continues, &Store::index) &&
         std::ranges::all_of(kernel.indices.atoms(), continues, &Atom::operand);
}

// `merges` says whether an axis is absorbed by the one that follows it in `order`.
template <class Merges>
Kernel rebuild(const Kernel& kernel, const std::vector<int>& order, Merges merges) {
  std::vector<Axis> axes;
  std::vector<Index> coordinates(order.size());
  std::int64_t absorbed = 1;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Axis& axis = kernel.axes[order[i]];
    if (axis.extent == 1 && kernel.points(axis.role) > 1) continue;
    absorbed *= axis.extent;
    if (i + 1 < order.size() && merges(order[i], order[i + 1])) continue;
    coordinates[order[i]] = Kernel::coordinate(static_cast<int>(axes.size()));
    axes.push_back({std::exchange(absorbed, 1), axis.role});
  }
  Kernel result(std::move(axes));
  result.values.reserve(kernel.values.size());
  KernelCopier(kernel, result, std::move(coordinates)).copy_all_stores();
  return result;
}

}  // namespace

std::vector<int> in_memory_order(std::span<const Traffic> traffic, std::span<const int> axes) {
  std::vector<int> order;
  for (const int axis : axes)
    order.insert(std::ranges::find_if(order, [&](int other) { return lies_outside(traffic, axis, other); }),
                 axis);
  return order;
}

Kernel order_loops(const Kernel& kernel) {
  const std::vector<Traffic> traffic = traffic_of(kernel);
  std::vector<int> order = in_memory_order(traffic, kernel.list(Role::parallel));
  const std::vector<int> reduced = kernel.list(Role::reduced);
  const bool in_order = kernel.scans() || kernel.scatters();
  std::ranges::copy(in_order ? reduced : in_memory_order(traffic, reduced), std::back_inserter(order));
  // Sorting first also drops the dead indices, which could keep axes apart.
  Kernel sorted = rebuild(kernel, order, [](int, int) { return false; });
  std::ranges::sort(order);
  order.resize(sorted.axes.size());
  const auto merges = [&](int outer, int inner) { return steps_as_one(sorted, outer, inner); };
  if (std::ranges::adjacent_find(order, merges) == order.end()) return sorted;
  return rebuild(sorted, order, merges);
}

}  // namespace sinter::ir
