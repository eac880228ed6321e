// Measurements are from two cores of a Zen 3, with AVX2.
#include "backends/cpu/heuristics.hpp"

#include "ir/kernel.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <ranges>

namespace sinter::cpu {
namespace {

using ir::Dimension;
using ir::Role;
using ir::Schedule;
using ir::Traffic;

std::int64_t K(const char* name, std::int64_t value) {
  const char* s = std::getenv(name);
  return s ? std::atoll(s) : value;
}

// A task is some 10 us of work: well above what handing it to a thread costs.
constexpr std::int64_t task_work = 1 << 19;
constexpr std::int64_t max_task_points = 1 << 15;

// An axis this short is unrolled whole, as long as that makes no more than this much code.
constexpr std::int64_t max_packed_extent = 16;
constexpr std::int64_t max_packed_work = 1024;

// Results this large would push themselves out of the last cache before anyone read them.
constexpr std::int64_t streaming_bytes = 16 << 20;
constexpr std::int64_t max_kept_elements = 1 << 18;

class Scheduler {
 public:
  Scheduler(const ir::Kernel& kernel, VectorUnit unit)
      : kernel_(kernel),
        unit_(unit),
        traffic_(traffic_of(kernel)),
        work_(std::max<std::int64_t>(kernel.work(), 1)),
        lanes_(unit.bytes / working_width()) {
    for (const int axis : kernel.list(Role::parallel))
      schedule_.parallel.push_back(dimension_of(kernel, {axis}));
    for (const int axis : kernel.list(Role::reduced))
      schedule_.reduced.push_back(dimension_of(kernel, {axis}));
    schedule_.tail = ir::Tail::peeled;
  }

  Schedule run() && {
    if (!schedule_.reduced.empty()) {
      reduction();
    } else if (!schedule_.parallel.empty()) {
      pointwise();
    }
    std::int64_t written = 0;
    for (const Traffic& access : traffic_) written += access.is_store ? access.bytes : 0;
    schedule_.streaming = may_stream_ && written >= K("STREAM", streaming_bytes);
    return std::move(schedule_);
  }

 private:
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

  // Several independent vectors hide latency, until the code or the accumulators outgrow the machine.
  int unroll_for(const Dimension& dimension, bool outermost) const {
    int states = 0;
    for (const ir::Value& value : kernel_.values)
      if (value.kind == ir::ValueKind::reduce) states += 1 + ir::result_part(value.combiner);
    int unroll = work_ <= K("U4", 48) ? 4 : work_ <= K("U2", 200) ? 2 : 1;
    while (unroll > 1 &&
           (unroll * states > unit_.registers * 3 / 4 || (!outermost && unroll * lanes_ > dimension.extent)))
      unroll /= 2;
    return unroll;
  }

  // Gives a task this many points, from the innermost dimension out. Returns how many times over it could
  // take all of them.
  static std::int64_t fill(std::span<Dimension> dimensions, std::int64_t points, bool has_outermost = true) {
    for (Dimension& dimension : std::views::reverse(dimensions)) {
      const std::int64_t turns = ceil_div(dimension.extent, dimension.step());
      dimension.serial = std::max<std::int64_t>(points / dimension.step(), 1);
      points = std::max<std::int64_t>(points / dimension.extent, 1);
      if (!has_outermost || &dimension != &dimensions.front())
        dimension.serial = ceil_div(turns, ceil_div(turns, dimension.serial));
    }
    return points;
  }

  static void move_to_back(std::vector<Dimension>& dimensions, int axis) {
    const auto found = std::ranges::find(dimensions, axis, [](const Dimension& d) { return d.axes[0]; });
    std::rotate(found, found + 1, dimensions.end());
  }

  void pointwise() {
    std::vector<Dimension>& parallel = schedule_.parallel;
    const std::size_t count = parallel.size();
    const Dimension inner = parallel.back();
    if (count > 1 && inner.extent % lanes_ != 0 && packable(inner) &&
        parallel[count - 2].extent > inner.extent) {
      // Pixels, say: the lanes go across them, and each channel has its own copy of the code.
      std::swap(parallel[count - 1], parallel[count - 2]);
      parallel[count - 2].width = static_cast<int>(inner.extent);
      parallel.back().width = lanes_;
      schedule_.tail = ir::Tail::scalar;
      fill(parallel, task_points() / inner.extent);
    } else if (const auto across = transposed_axis(kernel_, traffic_, inner.axes[0])) {
      transposing(*across, inner.axes[0]);
    } else {
      parallel.back().width = lanes_;
      parallel.back().unroll = unroll_for(inner, count == 1);
      may_stream_ = true;
      fill(parallel, task_points());
      if (const auto d = K("PFP", 0)) prefetch(inner.axes[0], d);
    }
  }

  void transposing(int across, int inner) {
    move_to_back(schedule_.parallel, across);
    move_to_back(schedule_.parallel, inner);
    Dimension& rows = schedule_.parallel.end()[-2];
    Dimension& columns = schedule_.parallel.back();
    const std::int64_t affordable =
        std::bit_floor<std::uint64_t>(std::max<std::int64_t>(max_packed_work / 4 / work_, 4));
    rows.width = static_cast<int>(std::min({rows.extent, K("TW", max_packed_extent), affordable}));
    columns.width = lanes_;
    columns.unroll = K("TU", 1);
    rows.serial = ceil_div(std::min<std::int64_t>(rows.extent, K("TR", 128)), rows.step());
    columns.serial = std::max<std::int64_t>(K("TT", task_points()) / rows.tile() / columns.step(), 1);
    schedule_.tail = ir::Tail::scalar;
    may_stream_ = K("TS", 0);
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
      const bool transposes = access.stride(other.axes[0]) == 1 && packable(other);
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

  void reduction() {
    std::vector<Dimension>& parallel = schedule_.parallel;
    Dimension& row = schedule_.reduced.back();
    schedule_.lanes_reduce = parallel.empty() || cost_of_lanes(row, parallel.back(), true) <
                                                     cost_of_lanes(parallel.back(), row, false);
    Dimension& vectorised = schedule_.lanes_reduce ? row : parallel.back();
    Dimension* other = !schedule_.lanes_reduce ? &row : parallel.empty() ? nullptr : &parallel.back();
    vectorised.width = lanes_;
    if (other != nullptr && worth_packing(*other, vectorised)) {
      other->width = static_cast<int>(other->extent);
      schedule_.tail = ir::Tail::scalar;
    } else {
      vectorised.unroll = unroll_for(vectorised, false);
    }

    const std::int64_t length = kernel_.points(Role::reduced);
    const std::int64_t strip = parallel.empty() ? 1 : parallel.back().step();
    const bool columns = !schedule_.lanes_reduce && row.width == 1;
    // How the row is cut depends on its shape alone, so that no thread count changes a bit of the result.
    std::int64_t chunk = length;
    if (!kernel_.reads_back()) {
      if (columns && reads_columns()) {
        chunk = std::min(length, std::max(K("CH", 128), task_points() / kernel_.points(Role::parallel)));
      } else if (kernel_.points(Role::parallel) < machine().rows_to_fill * strip) {
        chunk = std::min(length, task_points());
      }
      if (length < 4 * chunk || length * kernel_.points(Role::parallel) < 2 * task_points()) chunk = length;
    }
    fill(schedule_.reduced, chunk == length ? std::numeric_limits<std::int64_t>::max() : chunk, false);
    fill(parallel,
         std::max<std::int64_t>(task_points() / chunk, columns && chunk < length ? K("CW", 1024) : 1));

    std::int64_t kept = strip;
    for (const Dimension& dimension : schedule_.reduced) kept *= round_up(dimension.extent, dimension.step());
    const bool loops = schedule_.reduced.size() > 1 || row.extent != row.step();
    schedule_.keep_rows = kernel_.reads_back() && loops && kept <= max_kept_elements;
    may_stream_ = schedule_.lanes_reduce;
    if (schedule_.lanes_reduce && kernel_.reads_back() && !parallel.empty())
      prefetch(parallel.back().axes[0], K("PFR", 1));
    if (columns && reads_columns()) prefetch(parallel.back().axes[0], K("PFC", 0) * strip);
    if (columns && reads_columns() && K("PFCR", 0)) prefetch(row.axes[0], K("PFCR", 0));
    if (schedule_.lanes_reduce && !kernel_.reads_back()) prefetch(row.axes[0], K("PFS", 0));
  }

  bool reads_columns() const {
    const Traffic& largest = traffic_.front();
    return largest.stride(schedule_.parallel.back().axes[0]) == 1 &&
           (largest.axes & kernel_.axes_with(Role::reduced)) != 0;
  }

  void prefetch(int axis, std::int64_t distance) {
    schedule_.prefetch_axis = axis;
    schedule_.prefetch_distance = distance;
  }

  const ir::Kernel& kernel_;
  VectorUnit unit_;
  std::vector<Traffic> traffic_;
  std::int64_t work_;
  int lanes_;
  bool may_stream_ = false;  // stores fill whole cache lines one after another
  Schedule schedule_;
};

}  // namespace

const ir::Machine& machine() {
  static constexpr ir::Machine cpu{.launch_cost = 20'000,
                                   .byte_cost = 4,
                                   .rows_to_fill = 16,
                                   .on_chip_row_elements = max_kept_elements,
                                   .strip_columns = 32};
  return cpu;
}

Schedule choose_schedule(const ir::Kernel& kernel, VectorUnit unit) { return Scheduler(kernel, unit).run(); }

}  // namespace sinter::cpu
