#include "ir/separate_passes.hpp"

#include "ir/loop_order.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// How many rows a unit takes together: several if they are columns in memory.
std::int64_t strip_of(const Kernel& kernel, const Machine& machine) {
  const std::vector<int> parallel = kernel.list(Role::parallel);
  for (const Traffic& access : traffic_of(kernel)) {
    if ((access.axes & kernel.axes_with(Role::reduced)) == 0) continue;
    const bool is_columns = !parallel.empty() && std::abs(access.stride(parallel.back())) == 1;
    return is_columns ? std::min(kernel.points(Role::parallel), machine.strip_columns) : 1;
  }
  return 1;
}

// A group norm over channels-last, say. One row alone cannot be moved in whole sectors of memory.
bool lies_in_scraps(const Kernel& kernel, const Machine& machine) {
  const std::vector<int> reduced = kernel.list(Role::reduced);
  const std::vector<Traffic> traffic = traffic_of(kernel);
  return reduced.size() > 1 && traffic.front().bytes >= (16 << 20) &&
         traffic.front().stride(reduced.back()) == 1 &&
         kernel.axes[reduced.back()].extent * traffic.front().element_bytes <
             2 * machine.aligned_vector_bytes;
}

}  // namespace

bool rows_stay_on_chip(const Kernel& kernel, const Machine& machine) {
  return kernel.points(Role::reduced) <= machine.on_chip_row_elements / strip_of(kernel, machine) &&
         !lies_in_scraps(kernel, machine);
}

std::vector<Stage> separate_passes(const Kernel& kernel, const Machine& machine, StageBuffers& buffers) {
  if (kernel.passes() < 2 || kernel.scans() || kernel.crosses() || rows_stay_on_chip(kernel, machine) ||
      kernel.points(Role::parallel) / strip_of(kernel, machine) >= machine.rows_to_reread)
    return {};
  const Variables reduced = kernel.axes_with(Role::reduced);
  const auto is_first_result = [&](ValueId id) {
    const Value& value = kernel.values[id];
    return value.pass == 1 && (value.axes & reduced) == 0 && value.kind != ValueKind::reduce;
  };
  // With no reduction left, a row's stores could no longer be made just once.
  const bool is_last = std::ranges::none_of(kernel.values, [](const Value& value) { return value.pass > 1; });
  std::vector<Axis> later_axes = kernel.axes;
  if (is_last)
    for (Axis& axis : later_axes) axis.role = Role::parallel;
  Kernel first(kernel.axes), later(std::move(later_axes));
  KernelCopier to_first(kernel, first), to_later(kernel, later);

  std::vector<const Store*> later_stores;
  SmallVector<ValueId, 4> wanted;
  for (const Store& store : kernel.stores) {
    const Value& value = kernel.values[store.value];
    const bool along_row = kernel.along_row(store);
    if (along_row ? value.pass == 0 && !kernel.updates_in_place() : is_last) {
      first.stores.push_back(to_first.copy(store));
      // One load then takes the place of all that went into it.
      if (along_row && value.kind == ValueKind::op && store.condition == always)
        to_later.use(store.value, later.load(kernel.buffers[store.buffer], to_later.copy(store.index)));
    } else {
      later_stores.push_back(&store);
      for (const ValueId input : kernel.inputs_of(store)) wanted.push_back(input);
    }
  }

  std::vector<ValueId> passed;
  kernel.needed_for(std::move(wanted), [&](ValueId id) {
    if (is_first_result(id) && std::ranges::count(passed, id) == 0) passed.push_back(id);
    return is_first_result(id);
  });
  const Index row = kernel.position(kernel.list(Role::parallel));
  for (const ValueId id : passed) {
    const Buffer table = buffers.make(kernel.dtype(id), kernel.points(Role::parallel));
    first.stores.push_back({first.buffer(table), row, to_first.copy(id).id});
    to_later.use(id, later.load(table, row));
  }
  for (const Store* store : later_stores) later.stores.push_back(to_later.copy(*store));

  std::vector<Stage> stages;
  stages.push_back({order_loops(first), {}, "earlier pass"});
  stages.push_back(
      {order_loops(later), {}, {}, "the rows are too long to stay on the chip, so each pass is a kernel"});
  return stages;
}

}  // namespace sinter::ir
