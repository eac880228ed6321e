#include "ir/product.hpp"

#include "ir/schedule.hpp"

#include <algorithm>
#include <ranges>

namespace sinter::ir {
namespace {

std::optional<ValueId> sole_sum_of_products(const Kernel& kernel) {
  std::optional<ValueId> found;
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const Value& value = kernel.values[id];
    if (value.kind == ValueKind::scan || value.kind == ValueKind::cross) return std::nullopt;
    if (value.kind != ValueKind::reduce) continue;
    if (found || value.combiner != Combiner::sum || value.operands.size() != 2) return std::nullopt;
    found = id;
  }
  const auto along_row = [&](const Store& store) { return kernel.along_row(store); };
  return std::ranges::any_of(kernel.stores, along_row) ? std::nullopt : found;
}

bool varies_along(const Value& value, std::span<const int> axes) {
  return std::ranges::any_of(axes, [&](int axis) { return (value.axes & bit(axis)) != 0; });
}

// Of the axes along which only this factor varies, the innermost and those that continue it in its memory. If
// that is short, all of them, in the order of that memory.
std::vector<int> own_axes(const Kernel& kernel, ValueId factor, ValueId other, std::int64_t least_extent) {
  const Variables own = kernel.values[factor].axes & ~kernel.values[other].axes;
  std::vector<int> all = kernel.list(Role::parallel), run;
  std::erase_if(all, [&](int axis) { return (own & bit(axis)) == 0; });
  const std::optional<Traffic> source = source_of(kernel, factor);
  const auto stride = [&](int axis) { return source ? source->stride(axis) : 0; };
  const auto continues = [&](int outer, int inner) {
    return stride(inner) != 0 && stride(outer) == stride(inner) * kernel.axes[inner].extent;
  };
  for (const int axis : std::views::reverse(all))
    if (run.empty() || continues(axis, run.front())) run.insert(run.begin(), axis);
  if (dimension_of(kernel, run).extent >= least_extent) return run;
  std::ranges::stable_sort(all, std::greater(), [&](int axis) { return std::abs(stride(axis)); });
  return all;
}

// As in the covariance of points in space: no ordinary schedule finds a vector in such a factor.
bool has_no_long_run(const Kernel& kernel, ValueId factor, std::int64_t side) {
  const std::optional<Traffic> source = source_of(kernel, factor);
  return side < 8 && kernel.points(Role::reduced) >= 1024 && source &&
         std::abs(source->stride(kernel.list(Role::reduced).back())) > 1;
}

}  // namespace

std::optional<Product> product_over(const Kernel& kernel, std::span<const int> rows,
                                    std::span<const int> columns) {
  const std::optional<ValueId> sum = sole_sum_of_products(kernel);
  if (!sum) return std::nullopt;
  const ValueId a = kernel.values[*sum].operands[0], b = kernel.values[*sum].operands[1];
  for (const auto& [left, right] : {std::pair(a, b), std::pair(b, a)})
    if (!varies_along(kernel.values[left], columns) && !varies_along(kernel.values[right], rows))
      return Product{*sum, left, right};
  return std::nullopt;
}

std::optional<ProductAxes> product_axes(const Kernel& kernel, std::int64_t least_extent) {
  const std::optional<ValueId> sum = sole_sum_of_products(kernel);
  if (!sum) return std::nullopt;
  const ValueId a = kernel.values[*sum].operands[0], b = kernel.values[*sum].operands[1];
  ProductAxes axes{*sum, kernel.list(Role::parallel), own_axes(kernel, a, b, least_extent),
                   own_axes(kernel, b, a, least_extent)};
  if (axes.rows.empty() || axes.columns.empty()) return std::nullopt;
  if (std::ranges::max(axes.rows) > std::ranges::max(axes.columns)) std::swap(axes.rows, axes.columns);
  std::erase_if(axes.batch, [&](int axis) {
    return std::ranges::count(axes.rows, axis) + std::ranges::count(axes.columns, axis) > 0;
  });
  return axes;
}

bool is_worth_tiles(const Kernel& kernel, const ProductAxes& axes) {
  const Product product = product_over(kernel, axes.rows, axes.columns).value();
  const std::int64_t rows = dimension_of(kernel, axes.rows).extent,
                     columns = dimension_of(kernel, axes.columns).extent;
  return is_worth_tiles(rows, columns, kernel.points(Role::reduced)) ||
         (has_no_long_run(kernel, product.left, rows) && has_no_long_run(kernel, product.right, columns));
}

std::optional<Traffic> source_of(const Kernel& kernel, ValueId factor) {
  const std::vector<ValueId> needed = kernel.needed_for({factor});
  for (const Traffic& access : traffic_of(kernel))
    if (std::ranges::any_of(needed, [&](ValueId id) { return &kernel.values[id].index == access.index; }))
      return access;
  return std::nullopt;
}

}  // namespace sinter::ir
