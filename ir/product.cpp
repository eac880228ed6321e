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

// The innermost of the axes along which only this factor varies, and those that continue it in its memory.
std::vector<int> own_axes(const Kernel& kernel, ValueId factor, ValueId other) {
  const Variables own = kernel.values[factor].axes & ~kernel.values[other].axes;
  const std::optional<Traffic> source = source_of(kernel, factor);
  const auto continues = [&](int outer, int inner) {
    return source && source->stride(inner) != 0 &&
           source->stride(outer) == source->stride(inner) * kernel.axes[inner].extent;
  };
  const std::vector<int> parallel = kernel.list(Role::parallel);
  std::vector<int> run;
  for (const int axis : std::views::reverse(parallel))
    if ((own & bit(axis)) != 0 && (run.empty() || continues(axis, run.front())))
      run.insert(run.begin(), axis);
  return run;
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

std::optional<ProductAxes> product_axes(const Kernel& kernel) {
  const std::optional<ValueId> sum = sole_sum_of_products(kernel);
  if (!sum) return std::nullopt;
  const ValueId a = kernel.values[*sum].operands[0], b = kernel.values[*sum].operands[1];
  ProductAxes axes{*sum, kernel.list(Role::parallel), own_axes(kernel, a, b), own_axes(kernel, b, a)};
  if (axes.rows.empty() || axes.columns.empty()) return std::nullopt;
  if (axes.rows.back() > axes.columns.back()) std::swap(axes.rows, axes.columns);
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
