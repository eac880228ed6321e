// Measurements are from an H100.
#include "backends/cuda/heuristics.hpp"

#include "ir/collisions.hpp"
#include "ir/kernel.hpp"
#include "ir/loop_order.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace sinter::cuda {
namespace {

using ir::Dimension;
using ir::Role;
using ir::Schedule;
using ir::Traffic;

constexpr int access_bytes = 16;
constexpr int block_threads = 256;
constexpr int max_cluster = 8;
constexpr std::int64_t max_shared_bytes = 48 << 10;
// Enough to give each multiprocessor a full load.
constexpr std::int64_t blocks_to_fill = 1056;
constexpr std::int64_t threads_to_fill = 1 << 17;
// A thread can hold this much of a row in registers.
constexpr int held_elements = 64;
constexpr std::int64_t min_realigned_row = 500;
constexpr std::int64_t streamed_bytes = 32 << 20;
// Unrolling stops at this much code for a thread.
constexpr std::int64_t max_thread_work = 1024;
// Below this a second launch costs more than the idle multiprocessors do.
constexpr std::int64_t min_split_points = 1 << 18;

int power_of_two_at_least(std::int64_t count, int limit) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(count, 1, limit)));
}

class Scheduler {
 public:
  Scheduler(const ir::Kernel& kernel, int architecture)
      : kernel_(kernel),
        has_clusters_(architecture >= 90),
        traffic_(traffic_of(kernel)),
        work_(kernel.work()),
        parallel_(kernel.list(Role::parallel)),
        reduced_(kernel.list(Role::reduced)) {
    schedule_.narrow_indices = true;
    schedule_.track_alignment = true;
  }

  Schedule run() && {
    schedule_.atomic = kernel_.scatters();
    if (kernel_.scatters() && !is_crowded()) {
      reduced_.insert(reduced_.end(), parallel_.begin(), parallel_.end());
      parallel_ = in_memory_order(traffic_, reduced_);
      // Adding 2^19 rows of 128 to 2^15 took 158 us so, and 180 us with the updates pushing the target out of
      // L2.
      schedule_.streaming_loads = traffic_.front().bytes >= streamed_bytes &&
                                  std::ranges::none_of(traffic_, [](const Traffic& access) {
                                    return access.is_indirect && !access.is_store;
                                  });
      pointwise();
    } else if (parallel_.empty() && !reduced_.empty() && !kernel_.reads_back()) {
      whole_array();
    } else if (!reduced_.empty()) {
      reads_along_rows() ? rows() : columns();
    } else if (!parallel_.empty()) {
      const auto across = transposed_axis(kernel_, traffic_, parallel_.back());
      const bool tiles = across && std::min(extent(*across), extent(parallel_.back())) >= 16;
      tiles ? transposing(*across) : pointwise();
    }
    if (!schedule_.parallel.empty()) schedule_.parallel.front().may_change = true;
    return std::move(schedule_);
  }

 private:
  std::int64_t extent(int axis) const { return kernel_.axes[axis].extent; }
  bool is_large(const Traffic& access) const { return access.bytes >= traffic_.front().bytes / 8; }

  // Updates to one element wait for one another, so a small target is better copied for each block.
  bool is_crowded() const {
    return kernel_.points(~ir::Variables{0}) / reachable_elements(kernel_) >= 4 * blocks_to_fill;
  }

  // Whether the access steps through all these axes as through one.
  bool is_dense(const Traffic& access, const std::vector<int>& axes) const {
    std::int64_t stride = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); stride *= extent(*axis++))
      if (access.stride(*axis) != stride) return false;
    return true;
  }

  // How many elements a thread should take at once along these axes: as many as the best aligned of the large
  // accesses can move in one piece.
  int vector_width(const std::vector<int>& axes, bool may_be_ragged = false) const {
    const bool as_one =
        std::ranges::all_of(traffic_, [&](const Traffic& a) { return !is_large(a) || is_dense(a, axes); });
    const std::vector<int> run = as_one ? axes : std::vector{axes.back()};
    std::int64_t widest = access_bytes, aligned = 1;
    for (const Traffic& access : traffic_) {
      if (!is_large(access) || access.stride(run.back()) != 1) continue;
      std::int64_t elements =
          std::gcd(kernel_.buffers[access.buffer].alignment / access.element_bytes, access.index->constant);
      for (const ir::Term term : access.index->terms)
        if (std::ranges::count(run, term.atom) == 0) elements = std::gcd(elements, term.coefficient);
      aligned = std::max(aligned, elements);
      widest = std::min<std::int64_t>(widest, access_bytes / access.element_bytes);
    }
    const std::int64_t width = std::min(widest, aligned);
    return static_cast<int>(may_be_ragged && as_one ? width
                                                    : std::gcd(width, dimension_of(kernel_, run).extent));
  }

  // 32 bytes in flight for each thread; 64 were no faster.
  int unroll_for(int width) const {
    const int wanted = std::clamp(2 * access_bytes / (width * traffic_.front().element_bytes), 1, 4);
    return work_ * width * wanted <= max_thread_work ? wanted : 1;
  }

  void pointwise() {
    Dimension all = dimension_of(kernel_, parallel_);
    all.width = vector_width(parallel_, true);
    all.threads = block_threads;
    if (all.extent >= 4 * threads_to_fill * all.width) all.unroll = unroll_for(all.width);
    if (all.extent % all.width != 0) schedule_.tail = ir::Tail::peeled;
    schedule_.parallel = {all};
  }

  // Each thread transposes a small square in its registers, so that both sides are accessed in whole sectors.
  void transposing(int across) {
    Dimension rows = dimension_of(kernel_, {across}), columns = dimension_of(kernel_, {parallel_.back()});
    columns.width = std::min(vector_width(columns.axes), 8);
    rows.width = std::min(vector_width(rows.axes), work_ > 32 ? 4 : 8);
    columns.threads = 16;  // a + b.T of 8192 x 8192 took 278 us so, and 290 us with 8
    rows.threads = std::min<int>(block_threads / columns.threads,
                                 power_of_two_at_least(ceil_div(rows.extent, rows.width), block_threads));
    rows.threads = std::max(rows.threads, ir::warp_size / columns.threads);
    if (rows.width * columns.width < 4) columns.unroll = 4;
    std::vector<int> others = parallel_;
    std::erase_if(others, [&](int axis) { return axis == across || axis == parallel_.back(); });
    if (!others.empty()) schedule_.parallel.push_back(dimension_of(kernel_, others));
    schedule_.parallel.insert(schedule_.parallel.end(), {rows, columns});
  }

  bool reads_along_rows() const {
    if (parallel_.empty()) return true;
    std::int64_t along = 0, across = 0;
    for (const Traffic& access : traffic_) {
      if ((access.axes & kernel_.axes_with(Role::reduced)) == 0) continue;
      along += std::abs(access.stride(reduced_.back())) == 1 ? access.bytes : 0;
      across += std::abs(access.stride(parallel_.back())) == 1 ? access.bytes : 0;
    }
    return along != across ? along > across : kernel_.points(Role::parallel) < threads_to_fill;
  }

  void whole_array() {
    Dimension all = dimension_of(kernel_, reduced_);
    all.width = vector_width(reduced_, true);
    all.threads = block_threads;
    all.unroll = work_ * all.width > max_thread_work / 4 ? 1 : 4;
    all.may_change = true;
    if (all.extent % all.width != 0) schedule_.tail = ir::Tail::peeled;
    schedule_.lanes_reduce = true;
    cover(all, 1);
  }

  // Rows of an odd length are still read in whole vectors, but for their ends.
  void realign(Dimension& row) {
    if (reduced_.size() > 1 || row.extent < min_realigned_row || kernel_.scans() || kernel_.scatters())
      return;
    const auto along_row = [&](const Traffic& access) {
      return is_large(access) && access.stride(reduced_[0]) == 1;
    };
    const auto lead = std::ranges::find_if(traffic_, along_row);
    if (lead == traffic_.end() || !kernel_.indices.is_affine(*lead->index)) return;
    int width = std::min(kernel_.buffers[lead->buffer].alignment, access_bytes) / lead->element_bytes;
    for (const Traffic& access : traffic_)
      if (along_row(access)) width = std::min(width, access_bytes / access.element_bytes);
    if (width <= row.width) return;
    row.width = width;
    schedule_.row_start = *lead->index - ir::Kernel::coordinate(reduced_[0]);
  }

  // Neighbouring threads share a row: part of a warp, some warps, or a cluster of blocks.
  void rows() {
    Dimension row = dimension_of(kernel_, reduced_), all_rows = dimension_of(kernel_, parallel_);
    row.width = vector_width(reduced_);
    realign(row);
    const std::int64_t vectors = ceil_div(row.extent, row.width);
    const int unroll = work_ * row.width > max_thread_work ? 1 : 4;
    // Where there are threads enough, two vectors each run as fast as four and compile in 81 ms, not 94.
    const int vectors_each = kernel_.reads_back() ? std::min(unroll, 2) : unroll;
    row.threads = std::max(power_of_two_at_least(vectors, 8),
                           power_of_two_at_least(ceil_div(vectors, vectors_each), block_threads));

    if (schedule_.row_start) row.threads = std::max(row.threads, row.width);

    const int held = std::clamp<int>(held_elements / row.width, 1, work_ > 128 ? unroll : 16);
    if (kernel_.reads_back() && has_clusters_ && !kernel_.scans() &&
        (vectors <= std::int64_t{max_cluster} * row.threads * held || all_rows.extent < blocks_to_fill / 2))
      row.cluster = power_of_two_at_least(ceil_div(vectors, row.threads * held), max_cluster);
    const std::int64_t share = ceil_div(vectors, row.threads * row.cluster);
    row.unroll = share <= (kernel_.reads_back() ? held : unroll) ? static_cast<int>(share) : unroll;

    if (!parallel_.empty()) {
      all_rows.threads = std::max<int>(block_threads / 2 / row.threads, 1);
      if (row.threads < ir::warp_size && work_ <= 128) all_rows.unroll = std::max<int>(4 / row.unroll, 1);
      schedule_.parallel = {all_rows};
    } else {
      row.threads = std::max(row.threads, ir::warp_size);
    }
    schedule_.lanes_reduce = true;
    cover(row, all_rows.grid());
  }

  // What a thread may have to pass to the others, for each of its lanes. A scan may recur in every pass.
  std::int64_t state_bytes() const {
    std::int64_t bytes = 0;
    for (const ir::Value& value : kernel_.values) {
      if (value.kind != ir::ValueKind::reduce && value.kind != ir::ValueKind::scan) continue;
      const int parts = is_simple(value.combiner) ? 1 : 3,
                times = value.kind == ir::ValueKind::scan ? kernel_.passes() : 1;
      bytes += std::int64_t{parts} * times * std::max(ir::bytes_of(value.dtype), 4);
    }
    return bytes;
  }

  // Neighbouring threads take neighbouring columns, and a block's other threads further parts of them.
  void columns() {
    Dimension column = dimension_of(kernel_, reduced_), strip = dimension_of(kernel_, parallel_);
    // Narrow strips make more blocks, for where splitting is no option.
    const bool narrow = strip.extent < threads_to_fill &&
                        (kernel_.reads_back() || strip.extent * column.extent < min_split_points);
    strip.width = narrow ? 1 : std::min(vector_width(parallel_), 4);
    const std::int64_t shared_for_lane = block_threads * state_bytes();
    while (strip.width > 1 && strip.width * shared_for_lane > max_shared_bytes) strip.width /= 2;
    const std::int64_t vectors = strip.extent / strip.width;
    const bool wants_blocks =
        kernel_.scans() ? vectors < blocks_to_fill / 4 * ir::warp_size : narrow && vectors < 4096;
    strip.threads = power_of_two_at_least(vectors, vectors >= threads_to_fill ? block_threads
                                                   : wants_blocks             ? 8
                                                                              : ir::warp_size);
    column.threads = block_threads / strip.threads;
    for (std::int64_t bytes = shared_for_lane;
         bytes > max_shared_bytes && column.threads * strip.threads > ir::warp_size; bytes /= 2)
      (column.threads > 1 ? column.threads : strip.threads) /= 2;
    // A scan's threads have less to tell each other if each takes neighbours.
    (kernel_.scans() ? column.width : column.unroll) = work_ * strip.width > 256 ? 1 : 4;
    schedule_.parallel = {strip};
    cover(column, strip.grid());
  }

  // Loops over what is left of the reduction, in chunks if there are too few blocks otherwise.
  void cover(Dimension& reduction, std::int64_t blocks) {
    const std::int64_t turns = ceil_div(reduction.extent, reduction.step());
    const bool splits =
        !kernel_.reads_back() && blocks < blocks_to_fill / (kernel_.scans() ? 8 : 4) && turns >= 8 &&
        kernel_.points(Role::parallel) * reduction.extent >= min_split_points / (kernel_.scans() ? 4 : 1);
    reduction.serial =
        splits
            ? std::max<std::int64_t>(
                  ceil_div(turns, (schedule_.lanes_reduce ? blocks_to_fill : blocks_to_fill / 2) / blocks), 2)
            : turns;
    // These lengths are often a batch size, so there is a loop even where one turn would do.
    if (!schedule_.lanes_reduce || reduction.may_change)
      reduction.serial = std::max<std::int64_t>(reduction.serial, 2);
    schedule_.reduced = {reduction};
  }

  const ir::Kernel& kernel_;
  bool has_clusters_;
  std::vector<Traffic> traffic_;
  std::int64_t work_;
  std::vector<int> parallel_;
  std::vector<int> reduced_;
  Schedule schedule_;
};

}  // namespace

const ir::Machine& machine() {
  static constexpr ir::Machine gpu{.launch_cost = 5e7,
                                   .byte_cost = 10,
                                   .rows_to_fill = 64,
                                   .on_chip_row_elements = max_cluster * block_threads * held_elements,
                                   .on_chip_scan_elements = block_threads * held_elements,
                                   .strip_columns = 32};
  return gpu;
}

Schedule choose_schedule(const ir::Kernel& kernel, int architecture) {
  return Scheduler(kernel, architecture).run();
}

}  // namespace sinter::cuda
