#include "ir/lower/windows.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace sinter::ir {

Windows::Windows(Workbench& bench) : bench_(bench) {
  const Kernel& kernel = bench.kernel;
  if (bench.nest.threads == 1) return;
  buffers_.resize(kernel.buffers.size());
  for (const Value& value : kernel.values) {
    if (value.kind != ValueKind::load || !value.inputs.empty() || !kernel.indices.is_affine(value.index) ||
        value.dtype == DType::bool_ || kernel.writes(static_cast<int>(value.number)))
      continue;
    auto& [elements, loads] = buffers_[value.number];
    elements = std::max(elements, kernel.indices.range(value.index).hi + 1);
    ++loads;
  }
  // Where other loads go further, nothing is known of how the array ends.
  for (const Value& value : kernel.values)
    if (value.kind == ValueKind::load && value.operands.empty() && !kernel.indices.is_indirect(value.index) &&
        kernel.indices.range(value.index).hi >= buffers_[value.number].elements)
      buffers_[value.number] = {};
}

std::optional<Expr> Windows::load(const Site& site) {
  LoopIndices& indices = bench_.indices;
  LoopBuilder& builder = bench_.builder;
  const auto stride = indices.lane_stride(site.index);
  if (site.buffer >= std::ssize(buffers_) || !stride || builder.lanes(site.mask) > 1) return std::nullopt;
  const auto [elements, loads] = buffers_[site.buffer];
  const Buffer& buffer = bench_.kernel.buffers[site.buffer];
  const Index first = indices.at_lane(site.index, 0), shared = first - first.constant;
  const std::int64_t width =
      std::gcd(std::min(buffer.alignment, window_bytes) / bytes_of(buffer.dtype), shared.common_factor());
  const int lanes = stride == 0 ? 1 : bench_.schedule.lanes();
  const bool is_aligned_vector =
      lanes > 1 && std::abs(*stride) == 1 &&
      floor_mod(first.constant + (*stride < 0 ? 1 : 0), std::min<std::int64_t>(width, lanes)) == 0;
  if (loads == 0 || width <= 1 || is_aligned_vector) return std::nullopt;

  std::set<std::int64_t> windows;
  for (int lane = 0; lane < lanes; ++lane) windows.insert(floor_div(first.constant + lane * *stride, width));
  const bool stays_inside = indices.pool.range(shared).hi + (*windows.rbegin() + 1) * width <= elements ||
                            (elements % width == 0 && indices.pool.range(site.index).lo >= 0 &&
                             !indices.pool.is_indirect(site.index));
  if (!stays_inside || (loads == 1 && 2 * std::ssize(windows) > lanes)) return std::nullopt;

  std::vector<Expr> picked;
  for (int lane = 0; lane < lanes; ++lane) {
    const std::int64_t element = first.constant + lane * *stride, place = floor_mod(element, width);
    const Expr window =
        bench_.memory.read(site.buffer, shared + (element - place), site.mask, static_cast<int>(width));
    picked.push_back(builder.lanes_of(window, static_cast<int>(place), 1));
  }
  return builder.concat(std::move(picked));
}

}  // namespace sinter::ir
