#include "ir/fold_rows.hpp"

#include "ir/loop_order.hpp"
#include "ir/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace sinter::ir {
namespace {

// Below these, the further kernel and the table that it reads cost more than vectors save.
constexpr std::int64_t min_points = 1 << 22;
constexpr std::int64_t min_rows = 48;
constexpr std::int64_t min_row_elements = 128;

struct Fold {
  int axis;
  std::int64_t steps;      // in a row
  std::vector<int> order;  // of all axes in memory
};

std::optional<Fold> find_fold(const Kernel& kernel, const Machine& machine) {
  const int vector_bytes = machine.aligned_vector_bytes;
  const std::vector<Traffic> traffic = traffic_of(kernel);
  const Traffic& lead = traffic.front();
  const std::vector<int> reduced = kernel.list(Role::reduced);
  std::vector<int> order(kernel.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](int axis) { return lead.stride(axis); });
  const auto outermost = std::ranges::find_first_of(order, reduced);
  if (lead.is_store || lead.stride(order.back()) != 1 || *outermost == order.back()) return std::nullopt;

  const Axis& inner = kernel.axes[order.back()];
  const std::int64_t inner_bytes = inner.extent * lead.element_bytes;
  const bool is_scrap = inner.role == Role::reduced &&
                        (inner_bytes < 2 * vector_bytes || inner.extent < machine.short_piece_elements);
  if (inner_bytes % (vector_bytes / 2) == 0 && !is_scrap) return std::nullopt;

  std::int64_t step = 1;
  for (auto axis = order.end(); --axis != outermost; step *= kernel.axes[*axis].extent)
    if (lead.stride(*axis) != step) return std::nullopt;
  const std::int64_t lanes = std::max(vector_bytes / lead.element_bytes, 1);
  const auto is_aligned = [&](int axis) { return lead.stride(axis) % lanes == 0; };
  if (lead.stride(*outermost) != step || lead.index->constant % lanes != 0 ||
      kernel.buffers[lead.buffer].alignment < vector_bytes ||
      !std::all_of(order.begin(), outermost, is_aligned))
    return std::nullopt;

  const std::int64_t grain = step < min_row_elements ? min_row_elements : lanes,
                     steps = grain / std::gcd(grain, step);
  const bool is_columns_already =
      steps == 1 &&
      std::find_first_of(outermost + 1, order.end(), reduced.begin(), reduced.end()) == order.end();
  if (is_columns_already || kernel.axes[*outermost].extent < min_rows * steps) return std::nullopt;
  return Fold{*outermost, steps, std::move(order)};
}

}  // namespace

std::vector<Stage> fold_rows(const Kernel& kernel, const Machine& machine, StageBuffers& buffers) {
  if (machine.aligned_vector_bytes == 0 || kernel.points() < min_points || kernel.passes() != 1 ||
      kernel.scans() || kernel.axes_with(Role::reduced) == 0 ||
      std::ranges::any_of(kernel.stores, [&](const Store& store) { return kernel.along_row(store); }))
    return {};
  if (const auto axes = product_axes(kernel); axes && is_worth_tiles(kernel, *axes)) return {};
  const std::optional<Fold> fold = find_fold(kernel, machine);
  if (!fold) return {};
  const auto& [axis, steps, order] = *fold;
  const std::int64_t extent = kernel.axes[axis].extent;

  // In both kernels the folded axis counts the steps within a row.
  std::vector<Axis> axes = kernel.axes;
  axes[axis].extent = steps;
  Kernel second(axes);
  for (Axis& each : axes) each.role = Role::parallel;
  Kernel first = kernel_over(std::move(axes), {extent / steps, Role::reduced});
  const auto with_step = [&](const Index& start) {
    std::vector<Index> coordinates = kernel.coordinates();
    coordinates[axis] = coordinates[axis] + start;
    return coordinates;
  };
  KernelCopier to_first(kernel, first, with_step(first.last_coordinate() * steps));
  // The steps that fill no row are the last of a row that ends with the axis.
  KernelCopier to_second(kernel, second, with_step(extent - steps));
  const Expr is_left_over = second.nonnegative(Kernel::coordinate(axis) - (steps - extent % steps));

  const Index slot = second.position(order);
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const Value& value = kernel.values[id];
    if (value.kind != ValueKind::reduce) continue;
    State state;
    for (const Expr part : first.combine(value.kind, value.combiner, to_first.copy_operands(id))) {
      const Buffer table = buffers.make(part.dtype(), second.points());
      first.stores.push_back({first.buffer(table), slot, part.id});
      state.push_back(second.load(table, slot));
    }
    if (steps > 1) {
      const State more = accumulate(value.combiner, state, to_second.copy_operands(id));
      for (std::size_t k = 0; k < state.size(); ++k) state[k] = select(is_left_over, more[k], state[k]);
    }
    to_second.replace(id, second.combine(value.kind, value.combiner, state));
  }
  to_second.copy_all_stores();

  std::vector<Stage> stages;
  stages.push_back({order_loops(first), {}});
  stages.push_back({order_loops(second),
                    {},
                    "combine",
                    fmt::format("no vector fits the inner axes, so they were first reduced as {} columns",
                                second.points())});
  return stages;
}

}  // namespace sinter::ir
