// Matrix products: by tiles on tensor cores, by the library, or as an ordinary reduction.
#include "backends/cuda/heuristics/product.hpp"

#include "backends/cuda/heuristics/draft.hpp"
#include "ir/factors.hpp"
#include "ir/product.hpp"
#include "ir/schedule_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace sinter::cuda::heuristics {
namespace {

// Rates are per microsecond, and times in microseconds.
constexpr double multiprocessors = 132;
constexpr double terms_rate = 390e6;  // of 16 bits
constexpr double memory_rate = 2.9e6;
// What one multiprocessor gets from L2 while all are asking.
constexpr double fetch_rate = 78e3;
// At which it finishes a tile's sums, with a second block to keep the tensor cores going and without.
constexpr double overlapped_finish_rate = 16e3, finish_rate = 7.6e3;
constexpr double launch_time = 3;
// The host needs this long to call the library, and half of it to launch a kernel.
constexpr double library_call_time = 8;

struct Tile {
  int rows, columns;
  int stages;
  int residents;  // how many blocks that leaves room for
};

// A warpgroup takes 64 rows.
constexpr std::array<Tile, 4> tiles{{{64, 64, 6, 2}, {64, 128, 4, 2}, {128, 128, 3, 2}, {256, 128, 4, 1}}};
// 8-bit factors take twice the registers.
constexpr std::array<Tile, 3> float8_tiles{{tiles[0], tiles[1], {128, 128, 6, 1}}};

struct TimedSchedule {
  ir::Schedule schedule;
  double time;
};

class ProductDraft {
 public:
  ProductDraft(const ir::Kernel& kernel, const ir::ProductAxes& axes, int architecture)
      : draft_(kernel, architecture), kernel_(kernel), axes_(axes), limits_(limits(architecture)) {
    // The factors do not pass through the threads.
    std::erase_if(draft_.traffic, [&](const Traffic& access) {
      return (access.axes & kernel_.axes_with(Role::reduced)) != 0;
    });
  }

  std::vector<TimedSchedule> all() const {
    std::vector<TimedSchedule> ways;
    const int bytes = ir::bytes_of(multiplied_dtypes(kernel_, with_batch_rank(1), limits_)[0]);
    if (limits_.tensor_core_bytes > 0 && bytes <= 2)
      for (const Tile& tile : bytes == 1 ? std::span<const Tile>(float8_tiles) : tiles)
        ways.push_back(on_tensor_cores(tile, bytes));
    ways.push_back(by_library(bytes));
    std::ranges::stable_sort(ways, {}, &TimedSchedule::time);
    return ways;
  }

 private:
  // The outer axes of a batch that has more share a dimension.
  ir::Schedule with_batch_rank(std::size_t rank) const {
    ir::Schedule schedule = draft_.schedule;
    const std::vector<int>& batch = axes_.batch;
    for (auto end = batch.end(); end != batch.begin(); --rank) {
      const auto begin = rank == 1 ? batch.begin() : end - 1;
      schedule.parallel.insert(schedule.parallel.begin(), dimension_of(kernel_, {begin, end}));
      end = begin;
    }
    schedule.parallel.push_back(dimension_of(kernel_, axes_.rows));
    schedule.parallel.push_back(dimension_of(kernel_, axes_.columns));
    schedule.reduced = {dimension_of(kernel_, draft_.reduced)};
    schedule.reduced[0].serial = schedule.reduced[0].extent;
    return schedule;
  }

  TimedSchedule on_tensor_cores(const Tile& tile, int bytes) const {
    ir::Schedule schedule = with_batch_rank(ir::MatrixSizes::batch_rank);
    schedule.parallel.front().may_change = true;
    const std::int64_t steps = ceil_div(kernel_.points(Role::reduced) * bytes, ir::stage_bytes);
    schedule.stages = steps <= 2 ? 2 : tile.stages;

    Dimension &rows = schedule.parallel.end()[-2], &columns = schedule.parallel.back();
    columns.width = std::min(draft_.vector_width(columns.axes), 8);
    columns.threads = std::min(tile.columns / columns.width, ir::warp_size);
    columns.unroll = tile.columns / columns.width / columns.threads;
    rows.threads = tile.rows / ir::slab_rows * ir::warpgroup_size / columns.threads;
    rows.unroll = tile.rows / rows.threads;
    // Each turn waits for its loads, so a thread makes as few as its code allows.
    const std::int64_t row_work = draft_.work * columns.unroll * std::max(columns.width, 4);
    while (rows.unroll > 1 && rows.unroll * row_work > 4 * max_thread_work) rows.unroll /= 2;
    rows.serial = tile.rows / rows.step();

    const double sums = tile.rows * tile.columns;
    const double step = std::max((tile.rows + tile.columns) * ir::stage_bytes / fetch_rate,
                                 sums * ir::stage_bytes / 2 * multiprocessors / terms_rate);
    const double each = steps * step + sums / (tile.residents > 1 ? overlapped_finish_rate : finish_rate);
    const double time = launch_time + std::ceil(schedule.blocks() / multiprocessors) * each;
    return {schedule, time + detours_time(schedule)};
  }

  TimedSchedule by_library(int bytes) const {
    ir::Schedule schedule = with_batch_rank(1);
    schedule.library = true;
    const double rows = schedule.parallel.end()[-2].extent, columns = schedule.parallel.back().extent;
    const double terms = kernel_.points(~ir::Variables{0});
    const double busy =
        std::max(terms * bytes / 2 / terms_rate, terms * (1 / rows + 1 / columns) * bytes / memory_rate);
    return {schedule, std::max(launch_time + busy, library_call_time) + detours_time(schedule)};
  }

  double detours_time(const ir::Schedule& schedule) const {
    double time = 0;
    for (const std::int64_t bytes : staged_bytes(kernel_, schedule, limits_))
      time += bytes == 0 ? 0 : launch_time + 2 * bytes / memory_rate;
    return time;
  }

  Draft draft_;
  const ir::Kernel& kernel_;
  const ir::ProductAxes& axes_;
  ir::Limits limits_;
};

}  // namespace

std::vector<ir::Schedule> product_schedules(const ir::Kernel& kernel, int architecture) {
  const std::optional<ir::ProductAxes> axes = product_axes(kernel);
  if (!axes || !ir::is_float(kernel.dtype(axes->sum))) return {};
  std::vector<ir::Schedule> schedules;
  for (auto& [schedule, time] : ProductDraft(kernel, *axes, architecture).all())
    if (is_legal(schedule, kernel, limits(architecture))) schedules.push_back(std::move(schedule));
  return schedules;
}

bool is_better_reduced(const ir::Kernel& product) {
  const ir::ProductAxes axes = product_axes(product).value();
  const std::int64_t sums =
      dimension_of(product, axes.rows).extent * dimension_of(product, axes.columns).extent;
  const std::int64_t depth = product.points(Role::reduced);
  if (depth <= 8 || sums <= 64) return true;
  return depth <= 256 && (sums <= 256 || product.points(~ir::Variables{0}) <= 1 << 21);
}

}  // namespace sinter::cuda::heuristics
