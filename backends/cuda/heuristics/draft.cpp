#include "backends/cuda/heuristics/draft.hpp"

#include "ir/run.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace sinter::cuda::heuristics {

int power_of_two_at_least(std::int64_t count, int limit) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(count, 1, limit)));
}

int even_unroll(std::int64_t share, int usual, int most) {
  return share / 8 > usual ? usual : static_cast<int>(ceil_div(share, ceil_div(share, most)));
}

Draft::Draft(const ir::Kernel& kernel, int architecture)
    : kernel(kernel),
      has_clusters(architecture >= 90),
      traffic(traffic_of(kernel)),
      work(std::max<std::int64_t>(kernel.work(), 1)),

      parallel(kernel.list(Role::parallel)),
      reduced(kernel.list(Role::reduced)) {
  const auto load = std::ranges::find_if(
      traffic, [&](const Traffic& access) { return !access.is_store && is_large(access); });
  element_bytes = (load == traffic.end() ? traffic.front() : *load).element_bytes;
  schedule.narrow_indices = true;
  schedule.track_alignment = true;
  schedule.atomic = kernel.scatters();
}

bool Draft::is_dense(const std::vector<int>& axes) const {
  return std::ranges::all_of(traffic, [&](const Traffic& access) {
    std::int64_t stride = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); stride *= extent(*axis++))
      if (is_large(access) && access.stride(*axis) != stride) return false;
    return true;
  });
}

int Draft::vector_width(const std::vector<int>& axes, bool may_be_ragged) const {
  const bool as_one = is_dense(axes);
  const std::vector<int> run = as_one ? axes : std::vector{axes.back()};
  std::int64_t widest = access_bytes, aligned = 1;
  for (const Traffic& access : traffic) {
    if (!is_large(access) || access.stride(run.back()) != 1) continue;
    std::int64_t elements =
        std::gcd(kernel.buffers[access.buffer].alignment / access.element_bytes, access.index->constant);
    for (const ir::Term term : access.index->terms)
      if (std::ranges::count(run, term.atom) == 0) elements = std::gcd(elements, term.coefficient);
    aligned = std::max(aligned, elements);
    widest = std::min<std::int64_t>(widest, access_bytes / access.element_bytes);
  }
  const std::int64_t width = std::min(widest, aligned);
  return static_cast<int>(may_be_ragged && as_one ? width
                                                  : std::gcd(width, dimension_of(kernel, run).extent));
}

int Draft::unroll_for(int width, int bytes, int limit) const {
  int unroll = std::clamp(bytes / (width * element_bytes), 1, limit);
  while (unroll > 1 && work * width * unroll > max_thread_work) unroll /= 2;
  return unroll;
}

std::int64_t Draft::state_bytes() const {
  std::int64_t bytes = 0;
  for (const ir::Value& value : kernel.values) {
    if (value.kind != ir::ValueKind::reduce && value.kind != ir::ValueKind::scan) continue;
    const int parts = is_simple(value.combiner) ? 1 : 3,
              times = value.kind == ir::ValueKind::scan ? kernel.passes() : 1;
    bytes += std::int64_t{parts} * times * std::max(ir::bytes_of(value.dtype), 4);
  }
  return bytes;
}

std::vector<Dimension> Draft::innermost(const Dimension& outer, const Dimension& inner) const {
  std::vector<int> others = parallel;
  std::erase_if(others, [&](int axis) {
    return std::ranges::count(outer.axes, axis) + std::ranges::count(inner.axes, axis) > 0;
  });
  if (others.empty()) return {outer, inner};
  return {dimension_of(kernel, others), outer, inner};
}

bool Draft::stage(ir::Schedule staged) {
  std::int64_t bytes = 0;
  bool helps = false;
  for (const Traffic& access : traffic) {
    const auto run = run_of(kernel, staged, *access.index, access.element_bytes);
    if (!run) continue;
    bytes += run->room * access.element_bytes;
    helps |= is_large(access);
  }
  // Reductions need some of it too.
  if (!helps || bytes > max_shared_bytes * 7 / 8) return false;
  schedule = std::move(staged);
  schedule.staged = true;
  return true;
}

// Down columns each lane has states of its own, and their registers leave room for fewer blocks.
std::int64_t Draft::resident_blocks() const {
  const auto has_large_state = [](const ir::Value& value) {
    return value.kind == ir::ValueKind::reduce && !is_simple(value.combiner);
  };
  if (schedule.lanes_reduce) return blocks_to_fill;
  return blocks_to_fill * (std::ranges::any_of(kernel.values, has_large_state) ? 3 : 4) / 8;
}

void Draft::cover(Dimension reduction) {
  const std::int64_t blocks = schedule.blocks(), turns = ceil_div(reduction.extent, reduction.step());
  const bool splits = !kernel.reads_back() && blocks < blocks_to_fill / (kernel.scans() ? 8 : 2) &&
                      turns >= (schedule.lanes_reduce || kernel.scans() ? 8 : 17) &&
                      kernel.points() >= min_split_points / (kernel.scans() ? 4 : 1) &&
                      reduction.cluster == 1 && !(kernel.scans() && schedule.row_start);
  // Few chunks are quicker to combine, but with many rows they would leave the last wave of blocks half
  // empty.
  const std::int64_t wanted = blocks > 64 ? 4 * blocks_to_fill : resident_blocks();
  reduction.serial =
      splits ? std::max<std::int64_t>(ceil_div(turns, wanted / blocks), blocks > 64 ? 8 : 2) : turns;
  // These lengths are often a batch size, so there is a loop even where one turn would do.
  if (!schedule.lanes_reduce || reduction.may_change)
    reduction.serial = std::max<std::int64_t>(reduction.serial, 2);
  schedule.reduced.push_back(std::move(reduction));
}

}  // namespace sinter::cuda::heuristics
