// Measurements are from two cores of a Zen 3, with AVX2.
#include "backends/cpu/heuristics.hpp"

#include "ir/collisions.hpp"
#include "ir/kernel.hpp"

#include <algorithm>
#include <ranges>

namespace sinter::cpu {
namespace {

using ir::Dimension;
using ir::Role;
using ir::Schedule;
using ir::Traffic;

// A task is some 10 us of work: well above what handing it to a thread costs.
constexpr std::int64_t task_work = 1 << 19;
constexpr std::int64_t max_task_points = 1 << 15;

// An axis this short is unrolled whole, as long as that makes no more than this much code.
constexpr std::int64_t max_packed_extent = 16;
constexpr std::int64_t max_packed_work = 1024;

// Results this large would push themselves out of the last cache before anyone read them.
constexpr std::int64_t streaming_bytes = 16 << 20;
constexpr std::int64_t max_kept_elements = 1 << 18;

constexpr int cache_line_bytes = 64;
constexpr int max_lanes = 64;
constexpr std::int64_t prefetched_elements = 1024;
// The same for indexed elements. Adding 2^23 to random places of as many took 29 ms so, and 124 ms with none.
constexpr std::int64_t indexed_ahead = 512;
constexpr std::int64_t max_prefetched_row = 1 << 14;

constexpr std::int64_t max_chunks = 1024;
// A scan in chunks reads its row twice, so it makes do with fewer rows than a reduction.
constexpr std::int64_t scanned_rows_to_fill = 8;
// A scatter's chunk has at least this many updates for each element of its copy of the target.
constexpr std::int64_t updates_for_a_copy = 8;
constexpr std::int64_t max_copies = 64;
// Each owner computes every update, which pays only while they wait for memory.
constexpr int max_owners = 8;
constexpr std::int64_t min_owned_bytes = 2 << 20;
// Threads that split a row between them take no less of it than this.
constexpr std::int64_t min_strip = 64;
// The tile of columns whose states are swept over, and the longest run that one state takes.
constexpr std::int64_t swept_columns = 2048;
constexpr std::int64_t max_swept_rows = 1024;

class Scheduler {
 public:
  Scheduler(const ir::Kernel& kernel, VectorUnit unit, int threads)
      : kernel_(kernel),
        unit_(unit),
        threads_(threads),
        traffic_(traffic_of(kernel)),
        work_(std::max<std::int64_t>(kernel.work(), 1)),
        lanes_(unit.bytes / working_width()) {
    for (const int axis : kernel.list(Role::parallel))
      schedule_.parallel.push_back(dimension_of(kernel, {axis}));
    for (const int axis : kernel.list(Role::reduced))
      schedule_.reduced.push_back(dimension_of(kernel, {axis}));
    schedule_.tail = ir::Tail::peeled;
    if (auto& outermost = schedule_.parallel.empty() ? schedule_.reduced : schedule_.parallel;
        !outermost.empty())
      outermost.front().may_change = true;
  }

  Schedule run() && {
    if (kernel_.scatters()) {
      scatter();
    } else if (!schedule_.reduced.empty()) {
      reduction();
    } else if (!schedule_.parallel.empty()) {
      pointwise();
    }
    schedule_.streaming = should_stream();
    return std::move(schedule_);
  }

 private:
  // Several runs of stores that each leave a cache line half filled evict one another's: AdamW into arrays 16
  // bytes off a line took 12 to 17 ms streamed, and 8 to 9 ms through the caches.
  bool should_stream() const {
    std::int64_t written = 0, large_stores = 0;
    bool start_lines = true;
    for (const Traffic& access : traffic_) {
      if (!access.is_store || access.bytes < streaming_bytes / 16) continue;
      written += access.bytes;
      ++large_stores;
      start_lines &= kernel_.buffers[access.buffer].alignment >= cache_line_bytes;
    }
    const bool is_one_run = stores_ == Stores::in_order && large_stores == 1;
    return stores_ != Stores::scattered && written >= streaming_bytes && (start_lines || is_one_run);
  }

  // The size of the type that most of the work is in. Wider values simply take several registers.
  int working_width() const {
    int floats = 0, others = 2;
    for (const ir::Value& value : kernel_.values) {
      if (value.axes == 0) continue;
      int& widest = ir::is_float(value.dtype) ? floats : others;
      widest = std::max(widest, ir::bytes_of(ir::compute_type(value.dtype)));
    }
    return floats > 0 ? floats : others;
  }

  std::int64_t task_points() const { return std::clamp<std::int64_t>(task_work / work_, 1, max_task_points); }

  bool packable(const Dimension& dimension) const {
    return dimension.extent <= max_packed_extent && dimension.extent * work_ <= max_packed_work;
  }

  // A vector of several registers interleaves their instructions, which hides the latency of long formulas:
  // with four, a GELU takes 6.7 ms rather than 15. It stops where the code or the states outgrow the machine.
  void widen(Dimension& dimension) const {
    int states = 0;
    for (const ir::Value& value : kernel_.values)
      if (value.kind == ir::ValueKind::reduce || value.kind == ir::ValueKind::scan)
        states += is_simple(value.combiner) ? 1 : 2;
    int registers = work_ <= 300 ? 4 : work_ <= 600 ? 2 : 1;
    const auto too_wide = [&] {
      const std::int64_t width = registers * lanes_;
      const bool wastes_lanes = !dimension.may_change && round_up(dimension.extent, width) >
                                                             round_up(dimension.extent, lanes_) * 9 / 8;
      return registers * states > unit_.registers * 3 / 4 || wastes_lanes || width > max_lanes;
    };
    while (registers > 1 && too_wide()) registers /= 2;
    dimension.width = registers * lanes_;
  }

  // Gives a task this many points, from the innermost dimension out, in equal shares.
  static void fill(std::span<Dimension> dimensions, std::int64_t points) {
    for (Dimension& dimension : std::views::reverse(dimensions)) {
      const std::int64_t turns = ceil_div(dimension.extent, dimension.step());
      dimension.serial = std::max<std::int64_t>(points / dimension.step(), 1);
      points = std::max<std::int64_t>(points / dimension.extent, 1);
      if (!dimension.may_change) dimension.serial = ceil_div(turns, ceil_div(turns, dimension.serial));
    }
  }

  static void move_to_back(std::vector<Dimension>& dimensions, int axis) {
    const auto found = std::ranges::find(dimensions, axis, [](const Dimension& d) { return d.axes[0]; });
    std::rotate(found, found + 1, dimensions.end());
  }

  bool is_indexed_whole(const Dimension& row) const {
    return std::ranges::any_of(traffic_, [&](const Traffic& access) {
      return access.is_indirect && access.stride(row.axes[0]) == 1;
    });
  }

  void pointwise() {
    std::vector<Dimension>& parallel = schedule_.parallel;
    const std::size_t count = parallel.size();
    const Dimension inner = parallel.back();
    const auto across = transposed_axis(kernel_, traffic_, inner.axes[0]);
    const bool gathers_rows = is_indexed_whole(inner);
    if (count > 1 && inner.extent % lanes_ != 0 && packable(inner) &&
        (!(across || gathers_rows) || inner.extent <= 4)) {
      // Pixels, say: the lanes go across them, and each channel has its own copy of the code.
      std::swap(parallel[count - 1], parallel[count - 2]);
      parallel[count - 2].width = static_cast<int>(inner.extent);
      parallel.back().width = lanes_;
      schedule_.tail = ir::Tail::scalar;
      fill(parallel, task_points() / inner.extent);
    } else if (across) {
      transposing(*across, inner.axes[0]);
    } else {
      widen(parallel.back());
      stores_ = Stores::in_order;
      fill(parallel, task_points());
      if (gathers_rows && count > 1 && inner.extent <= max_prefetched_row) {
        prefetch(parallel[count - 2].axes[0], ceil_div(indexed_ahead, inner.extent));
      } else {
        prefetch(inner.axes[0], prefetched_elements);
      }
    }
  }

  // Blocks of 8 rows by two vectors, in tiles of 256 rows: a + b.T of 4096 x 4096 took 6.2 ms so, 7.3 ms with
  // blocks of 16 rows and 12.9 ms with 4.
  void transposing(int across, int inner) {
    move_to_back(schedule_.parallel, across);
    move_to_back(schedule_.parallel, inner);
    Dimension& rows = schedule_.parallel.end()[-2];
    Dimension& columns = schedule_.parallel.back();
    const bool is_cheap = work_ * 16 <= max_packed_work / 2;
    rows.width = static_cast<int>(std::min<std::int64_t>(rows.extent, is_cheap ? 8 : 4));
    columns.width = lanes_;
    columns.unroll = is_cheap ? 2 : 1;
    rows.serial = ceil_div(std::min<std::int64_t>(rows.extent, 256), rows.step());
    columns.serial = std::max<std::int64_t>(2 * task_points() / rows.tile() / columns.step(), 1);
    schedule_.tail = ir::Tail::scalar;
    stores_ = Stores::by_lines;
  }

  // What it costs, in operations on one element, to have the lanes along `along`.
  double cost_of_lanes(const Dimension& along, const Dimension& other, bool reduces) const {
    const auto rows = static_cast<double>(kernel_.points(Role::parallel));
    const double points = rows * static_cast<double>(kernel_.points(Role::reduced));
    const int axis = along.axes[0];
    double cost = points * static_cast<double>(work_ * round_up(along.extent, lanes_)) /
                  static_cast<double>(along.extent);
    for (const Traffic& access : traffic_) {
      if ((access.axes & ir::bit(axis)) == 0 || std::abs(access.stride(axis)) == 1) continue;
      const bool transposes = access.stride(other.axes[0]) == 1 && packable(other) && !access.is_indirect;
      cost += ((access.axes & kernel_.axes_with(Role::reduced)) != 0 ? points : rows) *
              (transposes ? 3 : 2 * lanes_);
    }
    return reduces ? cost + rows * kernel_.passes() * 16 * lanes_ : cost;
  }

  // Whether an access would be gathered along one dimension, but is contiguous along the other.
  bool worth_packing(const Dimension& packed, const Dimension& with_lanes) const {
    return packable(packed) && std::ranges::any_of(traffic_, [&](const Traffic& access) {
             return access.stride(packed.axes[0]) == 1 && std::abs(access.stride(with_lanes.axes[0])) > 1;
           });
  }

  bool lanes_go_along_rows() const {
    const Dimension& row = schedule_.reduced.back();
    return schedule_.parallel.empty() || cost_of_lanes(row, schedule_.parallel.back(), !kernel_.scatters()) <
                                             cost_of_lanes(schedule_.parallel.back(), row, false);
  }

  void reduction() {
    std::vector<Dimension>& parallel = schedule_.parallel;
    Dimension& row = schedule_.reduced.back();
    schedule_.lanes_reduce = lanes_go_along_rows();
    if (!schedule_.lanes_reduce && !kernel_.reads_back() && reads_wide_columns()) return sweep_columns();

    Dimension& vectorised = schedule_.lanes_reduce ? row : parallel.back();
    Dimension* other = !schedule_.lanes_reduce ? &row : parallel.empty() ? nullptr : &parallel.back();
    if (other != nullptr && worth_packing(*other, vectorised)) {
      other->width = static_cast<int>(other->extent);
      other->may_change = false;
      // Two registers took a softmax of rows of 10 from 7.4 ms to 6.2.
      vectorised.width = other->extent * work_ <= max_packed_work / 2 ? 2 * lanes_ : lanes_;
      schedule_.tail = ir::Tail::scalar;
    } else {
      // Under long columns it is their length that is the batch, and a few of them should waste no lanes.
      if (!schedule_.lanes_reduce && row.extent > max_swept_rows) vectorised.may_change = false;
      widen(vectorised);
    }

    const std::int64_t length = kernel_.points(Role::reduced);
    const std::int64_t strip = parallel.empty() ? 1 : parallel.back().step();
    const std::int64_t enough_rows = kernel_.scans() ? scanned_rows_to_fill : machine().rows_to_fill;
    const bool few_rows = kernel_.points(Role::parallel) < enough_rows * strip;
    const std::int64_t least_chunk = kernel_.scans() ? 4 * task_points() : task_points();
    const std::int64_t chunk = cut_rows(
        few_rows && !kernel_.reads_back() ? std::max(least_chunk, ceil_div(length, max_chunks)) : length);
    fill(parallel, task_points() / chunk);

    std::int64_t kept = strip;
    for (const Dimension& dimension : schedule_.reduced) kept *= round_up(dimension.extent, dimension.step());
    const bool loops = schedule_.reduced.size() > 1 || row.extent != row.step();
    // A cumsum of exp took 6.6 ms in one pass, and 5.3 ms in two.
    const bool prepares_scan =
        kernel_.scans() && schedule_.lanes_reduce && schedule_.chunks() == 1 && work_ >= 24;
    schedule_.keep_rows = (kernel_.reads_back() || prepares_scan) && loops && kept <= max_kept_elements;
    if (schedule_.lanes_reduce) stores_ = Stores::in_order;
    if (!schedule_.lanes_reduce) return;
    const bool gathers_rows = is_indexed_whole(row);
    if (!parallel.empty() &&
        (kernel_.reads_back() || schedule_.keep_rows || (gathers_rows && length <= max_prefetched_row))) {
      prefetch(parallel.back().axes[0], gathers_rows ? ceil_div(indexed_ahead, length) : 1);
    } else if (work_ >= 16) {
      prefetch(row.axes[0], prefetched_elements);
    }
  }

  // Cuts long rows into chunks of about this many points, and says how many a task got. That depends on the
  // shape alone, so that no thread count changes a bit of the result.
  std::int64_t cut_rows(std::int64_t chunk) {
    const std::int64_t length = kernel_.points(Role::reduced);
    // A whole array's one row is cut as soon as it is long enough, so that its code never changes.
    const bool cuts = length >= 4 * chunk || (schedule_.parallel.empty() && !kernel_.reads_back() &&
                                              !kernel_.scans() && !kernel_.scatters());
    for (Dimension& dimension : schedule_.reduced)
      dimension.serial =
          std::max<std::int64_t>(ceil_div(dimension.extent, dimension.step()), dimension.may_change ? 2 : 1);
    if (cuts) fill(schedule_.reduced, chunk);
    return cuts ? std::min(chunk, length) : length;
  }

  // Going down one strip at a time would jump through memory, and defeat the processor's prefetching.
  bool reads_wide_columns() const {
    const Dimension& columns = schedule_.parallel.back();
    const auto along_rows = [&](const Traffic& access) {
      return (access.axes & kernel_.axes_with(Role::reduced)) != 0;
    };
    const auto largest = std::ranges::find_if(traffic_, along_rows);
    return columns.extent > 4 * lanes_ && largest != traffic_.end() &&
           largest->stride(columns.axes[0]) == 1 &&
           std::abs(largest->stride(schedule_.reduced.back().axes[0])) > 1;
  }

  void sweep_columns() {
    Dimension& columns = schedule_.parallel.back();
    Dimension& row = schedule_.reduced.back();
    schedule_.columns_inside = true;
    schedule_.parallel.front().may_change = false;
    schedule_.reduced.front().may_change = true;
    // Rows that lie pages apart compete for the same cache sets, so only a few can be read at once: two
    // arrays with rows of 8 KiB took 6.2 ms two rows at a time, and 12.2 ms eight at a time.
    const bool near = columns.extent * traffic_.front().element_bytes <= 2048;
    columns.width = near ? lanes_ : 2 * lanes_;
    row.unroll = work_ > 64 ? 1 : near ? 8 : 2;
    const bool only_scans = std::ranges::count(kernel_.values, ir::ValueKind::reduce, &ir::Value::kind) == 0;
    if (kernel_.scans() && !near) stores_ = Stores::by_lines;
    if (only_scans && kernel_.points(Role::parallel) >= scanned_rows_to_fill * 4 * min_strip) {
      cut_rows(kernel_.points(Role::reduced));
      const std::int64_t share = ceil_div(kernel_.points(Role::parallel), threads_);
      fill(schedule_.parallel, std::max(task_points() / kernel_.points(Role::reduced),
                                        std::clamp(share, 4 * min_strip, swept_columns)));
      columns.serial = std::min(columns.serial, swept_columns / columns.step());
      return;
    }
    // A reduction's states stay in their own type, so a chunk must be short enough not to drift.
    const std::int64_t tiles = ceil_div(kernel_.points(Role::parallel), swept_columns);
    const std::int64_t to_fill = kernel_.points(Role::reduced) * tiles / machine().rows_to_fill;
    const std::int64_t chunk = cut_rows(
        std::min(std::max<std::int64_t>({to_fill, 128, task_points() / columns.extent}), max_swept_rows));
    fill(schedule_.parallel, std::max(task_points() / chunk, swept_columns));
    columns.serial = std::min(columns.serial, swept_columns / columns.step());
    if (near) prefetch(row.axes[0], row.unroll);
  }

  // Only copies change the order in which an element gets its updates, so only they ignore the thread count.
  void scatter() {
    const std::int64_t row = vectorise_updates();
    const std::int64_t length = kernel_.points(Role::reduced), apart = kernel_.points(Role::parallel);
    if (row <= max_prefetched_row) prefetch(schedule_.reduced.back().axes[0], ceil_div(indexed_ahead, row));
    cut_rows(length);

    const ir::Store& store = kernel_.stores.front();
    const std::int64_t reachable = reachable_elements(kernel_), repeats = length * apart / reachable;
    const std::int64_t tasks = length * apart / (4 * task_points());
    const std::int64_t copies = std::min({repeats / updates_for_a_copy, tasks, max_copies});
    if (copies > 1 && store.update != ir::Combiner::last && apart / row < machine().rows_to_fill) {
      fill(schedule_.reduced, round_up(ceil_div(length, copies), schedule_.reduced.back().step()));
      fill(schedule_.parallel, row);
      return;
    }

    // A core fetches the lines beside its own. Where rows are updated again and again, halves of 256 bytes
    // took 7.0 ms on two cores, and whole rows 4.1 ms on one.
    const std::int64_t strip = round_up(ceil_div(apart, threads_), repeats < 2 ? min_strip : 8 * min_strip);
    fill(schedule_.parallel, std::max(task_points() / length, std::min(row, strip)));
    if (row >= min_strip || reachable * ir::bytes_of(kernel_.buffers[store.buffer].dtype) < min_owned_bytes)
      return;
    const std::int64_t idle = std::min<std::int64_t>(threads_, tasks) / schedule_.blocks();
    schedule_.owners = static_cast<int>(std::clamp<std::int64_t>(idle, 1, max_owners));
  }

  // Gives how many neighbours of the target are updated together.
  std::int64_t vectorise_updates() {
    std::vector<Dimension>& parallel = schedule_.parallel;
    Dimension& updates = schedule_.reduced.back();
    const auto is_contiguous = [&](const Traffic& access) {
      return access.stride(parallel.back().axes[0]) == 1;
    };
    schedule_.lanes_reduce = lanes_go_along_rows();
    schedule_.columns_inside = !schedule_.lanes_reduce && std::ranges::any_of(traffic_, is_contiguous);
    if (schedule_.columns_inside) {
      parallel.front().may_change = parallel.size() > 1;
      schedule_.reduced.front().may_change = true;
      widen(parallel.back());
      return parallel.back().extent;
    }
    (schedule_.lanes_reduce ? updates : parallel.back()).width = lanes_;
    if (!schedule_.lanes_reduce || parallel.empty() || !worth_packing(parallel.back(), updates)) return 1;
    parallel.back().may_change = false;
    return parallel.back().width = static_cast<int>(parallel.back().extent);
  }

  void prefetch(int axis, std::int64_t distance) {
    schedule_.prefetch_axis = axis;
    schedule_.prefetch_distance = distance;
  }

  const ir::Kernel& kernel_;
  VectorUnit unit_;
  int threads_;  // only for choices that cannot change a result
  std::vector<Traffic> traffic_;
  std::int64_t work_;
  int lanes_;
  enum class Stores : std::uint8_t { scattered, by_lines, in_order } stores_ = Stores::scattered;
  Schedule schedule_;
};

}  // namespace

const ir::Machine& machine() {
  static constexpr ir::Machine cpu{.launch_cost = 20'000,
                                   .byte_cost = 4,
                                   .rows_to_fill = 16,
                                   .on_chip_row_elements = max_kept_elements,
                                   .on_chip_scan_elements = max_kept_elements,
                                   .strip_columns = 32};
  return cpu;
}

Schedule choose_schedule(const ir::Kernel& kernel, VectorUnit unit, int threads) {
  return Scheduler(kernel, unit, threads).run();
}

}  // namespace sinter::cpu
