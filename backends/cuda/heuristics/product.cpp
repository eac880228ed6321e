// Matrix products: by tiles on tensor cores, by the library, or as an ordinary reduction.
#include "backends/cuda/heuristics/product.hpp"

#include "backends/cuda/heuristics/draft.hpp"
#include "ir/factors.hpp"
#include "ir/product.hpp"
#include "ir/schedule_check.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace sinter::cuda::heuristics {
namespace {

// Rates are per microsecond, and times in microseconds.
constexpr double terms_rate = 390e6;  // of 16 bits
constexpr double memory_rate = 2.9e6;
// What one multiprocessor gets from L2 while all are asking, if rows start at whole stages and if not.
constexpr double fetch_rate = 78e3, ragged_fetch_rate = 47e3;
// At which it finishes a tile's sums, with other threads to keep the tensor cores going and without.
constexpr double overlapped_finish_rate = 16e3, finish_rate = 10.5e3;
// At which a warpgroup alone does pointwise work, where that is all that its block waits for.
constexpr double lone_work_rate = 160e3;
constexpr double launch_time = 3;
// A call of the library keeps the host for twice as long as a launch, so a tile that is done by then wins.
constexpr double library_call_time = 11;
// A chunk of the depth has at least so many stages.
constexpr std::int64_t min_chunk_steps = 8;
// With an extent that is no whole vector it has only old kernels: [4096, 50257] times [50257, 768] took 3.4
// ms rather than 0.8.
constexpr double ragged_library_slowdown = 7;
// From so many tiles on, one binary more is worth leaving out the masks: 270 us rather than 290.
constexpr std::int64_t tailored_tiles = 8 * multiprocessors;
// Copies beyond this must not be many times what they are made from, as windows that overlap would be.
constexpr std::int64_t harmless_copy_bytes = 256 << 20;

struct Tile {
  int rows, columns;
  int stages;
  int residents;  // how many blocks that leaves room for
  // Whether one warpgroup finishes a tile while the others sum the next.
  bool relays = false;
};

// A warpgroup sums 64 rows.
constexpr std::array<Tile, 5> tiles{
    {{64, 64, 6, 2}, {64, 128, 4, 2}, {128, 128, 3, 2}, {128, 192, 3, 1, true}, {256, 128, 4, 1}}};
// 8-bit factors take twice the registers.
constexpr std::array<Tile, 3> float8_tiles{{tiles[0], tiles[1], {128, 128, 6, 1}}};

struct TimedSchedule {
  ir::Schedule schedule;
  double time;
};

// What its loads of the factors can reach.
std::int64_t source_bytes(const Draft& draft) {
  std::int64_t bytes = 0;
  for (const Traffic& access : draft.traffic)
    if ((access.axes & draft.kernel.axes_with(Role::reduced)) != 0)
      bytes +=
          std::min(access.bytes, draft.kernel.indices.range(*access.index).size() * access.element_bytes);
  return bytes;
}

class ProductDraft {
 public:
  ProductDraft(const ir::Kernel& kernel, const ir::ProductAxes& axes, int architecture)
      : draft_(kernel, architecture),
        kernel_(kernel),
        axes_(axes),
        limits_(limits(architecture)),
        source_bytes_(source_bytes(draft_)),
        bytes_(ir::bytes_of(multiplied_dtypes(kernel, with_batch_rank(1), limits_)[0])) {
    // The factors do not pass through the threads.
    std::erase_if(draft_.traffic, [&](const Traffic& access) {
      return (access.axes & kernel_.axes_with(Role::reduced)) != 0;
    });
  }

  void add_ways(std::vector<TimedSchedule>& ways) const {
    if (limits_.tensor_core_bytes > 0 && bytes_ <= 2) {
      for (const Tile& tile : bytes_ == 1 ? std::span<const Tile>(float8_tiles) : tiles) {
        const TimedSchedule whole = on_tensor_cores(tile, 1);
        add(whole, ways);
        const std::int64_t chunks = std::min(multiprocessors / whole.schedule.blocks(),
                                             steps_of(kernel_.points(Role::reduced)) / min_chunk_steps);
        if (chunks > 1) add(in_chunks(tile, chunks), ways);
      }
    }
    add(by_library(), ways);
  }

 private:
  void add(TimedSchedule way, std::vector<TimedSchedule>& ways) const {
    if (!is_legal(way.schedule, kernel_, limits_)) return;
    const std::array staged = staged_bytes(kernel_, way.schedule, limits_);
    for (const std::int64_t bytes : staged)
      way.time += bytes == 0 ? 0 : launch_time + 2.0 * bytes / memory_rate;
    // A thin product is bound by reading its longer factor, so a copy of that cannot pay.
    const int longer = side(way.schedule, 0) > side(way.schedule, 1) ? 0 : 1;
    const bool wastes = is_worth_tiles(kernel_, axes_)
                            ? staged[0] + staged[1] > std::max(4 * source_bytes_, harmless_copy_bytes)
                            : staged[longer] > 0;
    if (!wastes) ways.push_back(std::move(way));
  }

  static std::int64_t side(const ir::Schedule& schedule, int which) {
    return schedule.parallel.end()[which - 2].extent;
  }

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

  std::int64_t steps_of(std::int64_t depth) const { return ceil_div(depth * bytes_, ir::stage_bytes); }

  TimedSchedule on_tensor_cores(const Tile& tile, std::int64_t chunks) const {
    ir::Schedule schedule = with_batch_rank(ir::MatrixSizes::batch_rank);
    Dimension& depth = schedule.reduced.front();
    if (chunks > 1) depth.serial = round_up(ceil_div(depth.extent, chunks), ir::stage_bytes);
    const std::int64_t steps = steps_of(depth.serial);
    schedule.stages = steps <= 2 ? 2 : tile.stages;
    schedule.multipliers = tile.relays ? tile.rows / ir::slab_rows * ir::warpgroup_size : 0;
    spread_epilogue(tile, schedule.parallel.end()[-2], schedule.parallel.back());
    schedule.parallel.front().may_change = schedule.blocks() < tailored_tiles;

    double fetching = 0;
    for (const int which : {0, 1}) {
      const auto placed = factor_matrix(kernel_, schedule, which);
      const bool is_ragged = placed && placed->matrix.alignment == ir::window_bytes &&
                             placed->layout.pitch * bytes_ % ir::stage_bytes != 0;
      const auto lines = std::min<std::int64_t>(which == 0 ? tile.rows : tile.columns, side(schedule, which));
      fetching += lines * ir::stage_bytes / (is_ragged ? ragged_fetch_rate : fetch_rate);
    }
    const double sums = tile.rows * tile.columns;
    const double step = std::max(fetching, sums * ir::stage_bytes / 2 * multiprocessors / terms_rate);
    const double finishing =
        sums / (tile.residents > 1 || tile.relays ? overlapped_finish_rate : finish_rate);
    const double each =
        std::max(steps * step + finishing, tile.relays ? sums * draft_.work / lone_work_rate : 0);
    return {schedule, launch_time + ceil_div(schedule.blocks(), multiprocessors) * each};
  }

  // For too few tiles to fill the GPU. No block then reads what another has brought into L2.
  TimedSchedule in_chunks(const Tile& tile, std::int64_t chunks) const {
    TimedSchedule way = on_tensor_cores(tile, chunks);
    const double partial_bytes = 4.0 * way.schedule.chunks() * kernel_.points(Role::parallel);
    way.time = std::max(way.time, launch_time + source_bytes_ / memory_rate) + launch_time +
               2 * partial_bytes / memory_rate;
    return way;
  }

  void spread_epilogue(const Tile& tile, Dimension& rows, Dimension& columns) const {
    // With 8 lanes where stores cannot be vectors, [4096, 50257] took 1,370 us rather than 575.
    columns.width = std::min(draft_.vector_width(columns.axes), 8);
    columns.threads = std::gcd(tile.columns / columns.width, ir::warp_size);
    columns.unroll = tile.columns / columns.width / columns.threads;
    rows.threads = (tile.relays ? 1 : tile.rows / ir::slab_rows) * ir::warpgroup_size / columns.threads;
    rows.unroll = tile.rows / rows.threads;
    // Each turn waits for its loads, so a thread makes as few as its code allows.
    const int most =
        static_cast<int>(std::min<std::int64_t>(held_elements, 4 * max_thread_work / draft_.work));
    while (rows.unroll > 1 && rows.unroll * columns.unroll * std::max(columns.width, 4) > most)
      rows.unroll /= 2;
    rows.serial = tile.rows / rows.step();
  }

  TimedSchedule by_library() const {
    ir::Schedule schedule = with_batch_rank(1);
    schedule.library = true;
    const std::int64_t rows = side(schedule, 0), columns = side(schedule, 1),
                       depth = kernel_.points(Role::reduced);
    const double terms = kernel_.points(), per_term = 1.0 / rows + 1.0 / columns;
    const double slowdown = depth % 8 == 0 && columns % 8 == 0 ? 1 : ragged_library_slowdown;
    const double busy =
        std::max(terms * bytes_ / 2 / terms_rate * slowdown, terms * per_term * bytes_ / memory_rate);
    return {schedule, std::max(launch_time + busy, library_call_time)};
  }

  Draft draft_;
  const ir::Kernel& kernel_;
  const ir::ProductAxes& axes_;
  ir::Limits limits_;
  std::int64_t source_bytes_;
  int bytes_;  // of an element as it is multiplied
};

}  // namespace

std::vector<ir::Schedule> product_schedules(const ir::Kernel& kernel, int architecture) {
  const std::optional<ir::ProductAxes> axes = product_axes(kernel);
  if (!axes || !ir::is_float(kernel.dtype(axes->sum))) return {};
  std::vector<TimedSchedule> ways;
  ProductDraft(kernel, *axes, architecture).add_ways(ways);
  // Copying a factor may spare the other one from being read, or copied, for each matrix of a batch.
  if (const ir::ProductAxes whole = product_axes(kernel, ir::highest(DType::int64)).value();
      whole.batch != axes->batch)
    ProductDraft(kernel, whole, architecture).add_ways(ways);
  std::ranges::stable_sort(ways, {}, &TimedSchedule::time);
  std::vector<ir::Schedule> schedules;
  std::ranges::transform(ways, std::back_inserter(schedules), &TimedSchedule::schedule);
  return schedules;
}

bool is_better_reduced(const ir::Kernel& product) {
  const ir::ProductAxes axes = product_axes(product).value();
  const std::int64_t sums =
      dimension_of(product, axes.rows).extent * dimension_of(product, axes.columns).extent;
  const std::int64_t depth = product.points(Role::reduced);
  if (depth <= 8 || sums <= 64) return true;
  return depth <= 256 && (sums <= 256 || product.points() <= 1 << 21);
}

}  // namespace sinter::cuda::heuristics
