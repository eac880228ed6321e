#include "ir/run.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// Nothing if the index does not step through the dimension's axes as through one.
std::optional<std::int64_t> stride_along(const Kernel& kernel, const Dimension& dimension,
                                         const Index& index) {
  for (std::size_t k = 1; k < dimension.axes.size(); ++k) {
    const int inner = dimension.axes[k];
    if (index.coefficient(dimension.axes[k - 1]) != index.coefficient(inner) * kernel.axes[inner].extent)
      return std::nullopt;
  }
  return index.coefficient(dimension.axes.back());
}

}  // namespace

std::optional<Run> run_of(const Kernel& kernel, const Schedule& schedule, const Index& index) {
  const auto is_whole = [](const Dimension& d) { return d.cluster == 1 && d.step() >= d.extent; };
  const Variables reduced = kernel.axes_with(Role::reduced);
  if (!kernel.indices.is_affine(index) || (kernel.indices.variables(index) & reduced) != reduced ||
      !std::ranges::all_of(schedule.reduced, is_whole))
    return std::nullopt;

  std::vector<const Dimension*> dimensions;
  Run run;
  for (const auto* some : {&schedule.parallel, &schedule.reduced}) {
    for (const Dimension& dimension : *some) {
      const auto stride = dimension.step() == 1 ? 0 : stride_along(kernel, dimension, index);
      if (!stride) return std::nullopt;
      dimensions.push_back(&dimension);
      run.strides.push_back(*stride);
      run.reach += *stride * (dimension.step() - 1);
    }
  }
  const auto crossed = std::ssize(run.strides) - std::ranges::count(run.strides, 0);
  for (int found = 0; found < crossed; ++found) {
    const auto next = std::ranges::find(run.strides, run.length);
    if (next == run.strides.end() || (found > 0 && !is_whole(*dimensions[run.outermost])))
      return std::nullopt;
    run.outermost = static_cast<std::size_t>(next - run.strides.begin());
    const Dimension& dimension = *dimensions[run.outermost];
    const bool is_last = found + 1 == crossed;
    run.length *=
        is_last && dimension.may_change ? dimension.step() : std::min(dimension.step(), dimension.extent);
  }
  return crossed > 1 ? std::optional(std::move(run)) : std::nullopt;
}

}  // namespace sinter::ir
