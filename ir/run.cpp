#include "ir/run.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

constexpr int bank_bytes = 4;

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

bool is_whole(const Dimension& dimension) {
  return dimension.cluster == 1 && dimension.step() >= dimension.extent;
}

}  // namespace

std::optional<Run> run_of(const Kernel& kernel, const Schedule& schedule, const Index& index,
                          int element_bytes) {
  const Variables reduced = kernel.axes_with(Role::reduced);
  if (!kernel.indices.is_affine(index) || (kernel.indices.variables(index) & reduced) != reduced ||
      !std::ranges::all_of(schedule.reduced, is_whole))
    return std::nullopt;

  std::vector<Dimension> dimensions = schedule.parallel;
  dimensions.insert(dimensions.end(), schedule.reduced.begin(), schedule.reduced.end());
  Run run;
  for (const Dimension& dimension : dimensions) {
    const auto stride = dimension.step() == 1 ? 0 : stride_along(kernel, dimension, index);
    if (!stride || *stride < 0) return std::nullopt;
    run.strides.push_back(*stride);
    run.room += *stride * (dimension.step() - 1);
  }

  std::vector<std::int64_t> left = run.strides;
  int crossed = 0;
  for (std::int64_t stride = 1; crossed == 0 || is_whole(dimensions[run.outermost]); ++crossed) {
    const auto next = std::ranges::find(left, stride);
    if (next == left.end()) break;
    *next = 0;
    run.outermost = static_cast<std::size_t>(next - left.begin());
    run.length = stride * dimensions[run.outermost].step();
    stride *= dimensions[run.outermost].extent;
  }
  const auto others = std::ssize(left) - std::ranges::count(left, 0);
  const std::size_t with_lanes = (schedule.lanes_reduce ? dimensions : schedule.parallel).size() - 1;
  if (crossed == 1 && others == 1 && left[with_lanes] != 0) {
    run.stacked = with_lanes;
    run.room = run.length * dimensions[with_lanes].step();
    run.period = run.length;
    run.gap = std::max(bank_bytes / element_bytes, 1);
  } else if (crossed < 2 || others > 0) {
    return std::nullopt;
  } else if (const std::int64_t to_next_thread = run.strides[with_lanes] * dimensions[with_lanes].width;
             dimensions[with_lanes].threads > 1 && to_next_thread > 0 &&
             to_next_thread * element_bytes % (2 * window_bytes) == 0) {
    run.period = to_next_thread;
    run.gap = window_bytes / element_bytes;
  }
  // A run may start anywhere in its first vector.
  run.room = round_up(run.room, window_bytes / element_bytes) + window_bytes / element_bytes;
  run.room += run.room / run.period * run.gap;
  return run;
}

}  // namespace sinter::ir
