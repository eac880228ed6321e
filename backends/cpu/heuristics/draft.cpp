#include "backends/cpu/heuristics/draft.hpp"

#include <numeric>
#include <ranges>

namespace sinter::cpu::heuristics {
namespace {

// A task is some 10 us of work: well above what handing it to a thread costs.
constexpr std::int64_t task_work = 1 << 19;
constexpr std::int64_t max_task_points = 1 << 15;

constexpr std::int64_t max_packed_extent = 16;
constexpr int max_shuffled_stride = 4;
constexpr int max_lanes = 64;

// The size of the type that most of the work is in. Wider values simply take several registers.
int working_width(const ir::Kernel& kernel) {
  int floats = 0, others = 2;
  for (const ir::Value& value : kernel.values) {
    if (value.axes == 0) continue;
    int& widest = ir::is_float(value.dtype) ? floats : others;
    widest = std::max(widest, ir::bytes_of(ir::compute_type(value.dtype)));
  }
  return floats > 0 ? floats : others;
}

}  // namespace

Draft::Draft(const ir::Kernel& kernel, VectorUnit unit, int threads)
    : kernel(kernel),
      unit(unit),
      threads(threads),
      traffic(traffic_of(kernel)),
      work(std::max<std::int64_t>(kernel.work(), 1)),
      lanes(unit.bytes / working_width(kernel)) {
  for (const int axis : kernel.list(Role::parallel))
    schedule.parallel.push_back(dimension_of(kernel, {axis}));
  for (const int axis : kernel.list(Role::reduced)) schedule.reduced.push_back(dimension_of(kernel, {axis}));
  schedule.tail = ir::Tail::peeled;
  if (auto& outermost = schedule.parallel.empty() ? schedule.reduced : schedule.parallel; !outermost.empty())
    outermost.front().may_change = true;
}

std::int64_t Draft::task_points() const {
  return std::clamp<std::int64_t>(task_work / work, 1, max_task_points);
}

bool Draft::packable(const Dimension& dimension) const {
  return dimension.extent <= max_packed_extent && dimension.extent * work <= max_packed_work;
}

// A vector of several registers interleaves their instructions, which hides the latency of long formulas:
// with four, a GELU takes 6.7 ms rather than 15. It stops where the code or the states outgrow the machine.
void Draft::widen(Dimension& dimension) const {
  int states = 0;
  for (const ir::Value& value : kernel.values)
    if (value.kind == ir::ValueKind::reduce || value.kind == ir::ValueKind::scan)
      states += is_simple(value.combiner) ? 1 : 2;
  int registers = work <= 300 ? 4 : work <= 600 ? 2 : 1;
  const auto too_wide = [&] {
    const std::int64_t width = registers * lanes;
    const bool wastes_lanes = !dimension.may_change &&
                              (width > dimension.extent ||
                               round_up(dimension.extent, width) > round_up(dimension.extent, lanes) * 9 / 8);
    return registers * states > unit.registers * 3 / 4 || wastes_lanes || width > max_lanes;
  };
  while (registers > 1 && too_wide()) registers /= 2;
  dimension.width = registers * lanes;
}

// Pixels, say. A step is a whole number of them, so what differs only by channel is loaded once, and the rest
// is contiguous or a shuffle away. A bias on rows of 3 bfloat16 took a quarter of the time that packing did.
bool Draft::flatten() {
  std::vector<Dimension>& parallel = schedule.parallel;
  if (parallel.size() < 2) return false;
  const int outer = parallel.end()[-2].axes[0], inner = parallel.back().axes[0];
  const std::int64_t channels = parallel.back().extent;
  const auto suits = [&](const Traffic& access) {
    const std::int64_t across = access.stride(outer), along = access.stride(inner);
    if (access.is_indirect || (access.irregular & (ir::bit(outer) | ir::bit(inner))) != 0) return false;
    if (access.is_store) return along == 1 && across == channels;
    return across == 0 || (std::abs(across) <= 3 * channels && std::abs(along) <= 2);
  };
  const auto is_guarded = [&](const ir::Value& value) {
    return value.kind == ir::ValueKind::load && !value.operands.empty() &&
           (kernel.values[value.operands[0]].axes & ir::bit(inner)) != 0;
  };
  const auto copies = [&](int width) { return channels / std::gcd(channels, width); };
  const auto fits = [&](int width) { return copies(width) * (width / lanes) * work <= max_packed_work / 2; };
  if (channels >= 4 * lanes || (channels % lanes == 0 && channels > lanes) || !fits(lanes) ||
      !std::ranges::all_of(traffic, suits) || std::ranges::any_of(kernel.values, is_guarded))
    return false;

  Dimension flat = dimension_of(kernel, {outer, inner});
  flat.may_change = parallel.size() == 2;
  flat.width = std::min(4 * lanes, max_lanes);
  while (flat.width > lanes && (!fits(flat.width) || copies(flat.width) * flat.width > 16 * lanes ||
                                (!flat.may_change && flat.extent % (copies(flat.width) * flat.width) != 0)))
    flat.width /= 2;
  flat.unroll = static_cast<int>(copies(flat.width));
  if (!flat.may_change && flat.extent < 4 * flat.step()) return false;
  parallel.pop_back();
  parallel.back() = flat;
  schedule.tail = ir::Tail::scalar;
  stores = Stores::in_order;
  return true;
}

void fill(std::span<Dimension> dimensions, std::int64_t points) {
  for (Dimension& dimension : std::views::reverse(dimensions)) {
    const std::int64_t turns = ceil_div(dimension.extent, dimension.step());
    dimension.serial = std::max<std::int64_t>(points / dimension.step(), 1);
    points = std::max<std::int64_t>(points / dimension.extent, 1);
    if (!dimension.may_change) dimension.serial = ceil_div(turns, ceil_div(turns, dimension.serial));
  }
}

bool Draft::reuses_loads() const {
  const std::int64_t points = kernel.points(Role::parallel) * kernel.points(Role::reduced);
  return points >= 1 << 16 && std::ranges::all_of(traffic, [&](const Traffic& access) {
           return (access.axes & kernel.axes_with(Role::reduced)) == 0 ||
                  access.bytes / access.element_bytes <= points / 16;
         });
}

bool Draft::has(ir::Combiner combiner) const {
  return std::ranges::any_of(kernel.values, [&](const ir::Value& value) {
    return value.kind == ir::ValueKind::reduce && value.combiner == combiner;
  });
}

bool Draft::is_indexed_whole(const Dimension& row) const {
  return std::ranges::any_of(
      traffic, [&](const Traffic& access) { return access.is_indirect && access.stride(row.axes[0]) == 1; });
}

// For each element, if it is not contiguous along the lanes.
int Draft::cost_of_access(const Traffic& access, const Dimension& along, const Dimension& other) const {
  const std::int64_t stride = std::abs(access.stride(along.axes[0]));
  if (access.is_indirect) return 2 * lanes;
  if (access.stride(other.axes[0]) == 1 && packable(other)) return other.extent <= 8 ? 3 : 6;
  if (!access.is_store && stride > 0 && stride <= max_shuffled_stride) return static_cast<int>(stride);
  if (access.stride(other.axes[0]) == 1 && other.extent <= 4 * lanes) return lanes * 5 / 4;
  return 4 * lanes;
}

// What it costs, in operations on one element, to have the lanes along `along`.
double Draft::cost_of_lanes(const Dimension& along, const Dimension& other, bool reduces) const {
  const auto rows = static_cast<double>(kernel.points(Role::parallel));
  const double points = rows * static_cast<double>(kernel.points(Role::reduced));
  const int axis = along.axes[0];
  double cost =
      points * static_cast<double>(work * round_up(along.extent, lanes)) / static_cast<double>(along.extent);
  for (const Traffic& access : traffic) {
    if ((access.axes & ir::bit(axis)) == 0 || std::abs(access.stride(axis)) == 1) continue;
    cost += ((access.axes & kernel.axes_with(Role::reduced)) != 0 ? points : rows) *
            cost_of_access(access, along, other);
  }
  return reduces ? cost + rows * kernel.passes() * 16 * lanes : cost;
}

bool Draft::worth_packing(const Dimension& packed, const Dimension& with_lanes) const {
  return std::ranges::any_of(traffic, [&](const Traffic& access) {
    return access.stride(packed.axes[0]) == 1 && std::abs(access.stride(with_lanes.axes[0])) > 1;
  });
}

bool Draft::lanes_go_along_rows() const {
  const Dimension& row = schedule.reduced.back();
  return schedule.parallel.empty() || cost_of_lanes(row, schedule.parallel.back(), !kernel.scatters()) <
                                          cost_of_lanes(schedule.parallel.back(), row, false);
}

// The cut depends on the shape alone, so that no thread count changes a bit of the result.
std::int64_t Draft::cut_rows(std::int64_t chunk) {
  const std::int64_t length = kernel.points(Role::reduced);
  // A whole array's one row is cut as soon as it is long enough, so that its code never changes.
  const bool cuts = length >= 4 * chunk || (schedule.parallel.empty() && !kernel.reads_back() &&
                                            !kernel.scans() && !kernel.scatters());
  for (Dimension& dimension : schedule.reduced)
    dimension.serial =
        std::max<std::int64_t>(ceil_div(dimension.extent, dimension.step()), dimension.may_change ? 2 : 1);
  if (cuts) fill(schedule.reduced, chunk);
  return cuts ? std::min(chunk, length) : length;
}

void Draft::prefetch(int axis, std::int64_t distance) {
  // What is this small is likely to be in a cache already, and was 4% slower with prefetching.
  if (traffic.front().bytes <= 1 << 20 && std::ranges::none_of(traffic, &Traffic::is_indirect)) return;
  schedule.prefetch_axis = axis;
  schedule.prefetch_distance = distance;
}

}  // namespace sinter::cpu::heuristics
