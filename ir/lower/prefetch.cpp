#include "ir/lower/prefetch.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// A smaller table is taken to stay in a near cache.
constexpr std::int64_t min_table_bytes = 1 << 20;

}  // namespace

Prefetcher::Prefetcher(Workbench& bench, Evaluator& evaluator, std::span<const Pass> passes)
    : bench_(bench), evaluator_(evaluator) {
  const Kernel& kernel = bench.kernel;
  if (bench.schedule.prefetch_distance == 0) return;
  for (const Value& value : kernel.values) {
    if (value.kind != ValueKind::load) continue;
    const Stream stream{static_cast<int>(value.number), &value.index};
    if (kernel.indices.is_indirect(value.index)) {
      add_indirect(stream, value.inputs);
    } else {
      add_direct(stream);
    }
  }
  // A CPU's store that goes through the caches first reads its line.
  for (const Store& store : kernel.stores)
    if (bench.nest.threads == 1 && !bench.schedule.streaming && !store.update &&
        !kernel.indices.is_indirect(store.index))
      add_direct({store.buffer, &store.index});
  if (kernel.scatters()) {
    const Store& store = kernel.stores.front();

    // Another owner's lines are best left with it.
    add_indirect({store.buffer, &store.index, bench.schedule.owners > 1 ? store.condition : always},
                 kernel.address_of(store));
  }
  std::ranges::sort(addresses_.values);
  addresses_.values.erase(std::ranges::unique(addresses_.values).begin(), addresses_.values.end());
  passes_ = choose_passes(passes);
}

// With several passes it happens in the second, where memory would otherwise idle. If the first takes nearly
// as long, each asks for half of the row: the backward pass of a layer norm took 4.6 ms so, rather than 5.7.
std::span<const Pass> Prefetcher::choose_passes(std::span<const Pass> passes) const {
  if (passes.size() <= 2) return passes.first(1);
  const Kernel& kernel = bench_.kernel;
  const auto work = [&](const Pass& pass) {
    std::int64_t total = std::ssize(pass.reductions) + std::ssize(pass.stores);
    for (const ValueId id : pass.values)
      if ((kernel.values[id].axes & kernel.axes_with(Role::reduced)) != 0)
        total += cost_of(kernel.values[id]);
    return total;
  };
  const Schedule& schedule = bench_.schedule;
  const Dimension& row = schedule.reduced.back();
  const bool can_share = bench_.nest.threads == 1 && schedule.lanes_reduce && indirect_.empty() &&
                         schedule.reduced.size() == 1 && row.axes.size() == 1 &&
                         row.axes[0] != schedule.prefetch_axis && row.extent >= 16 * row.step() &&
                         !schedule.row_start && schedule.parallel.back().width == 1;
  return can_share && 3 * work(passes[0]) >= work(passes[1]) ? passes.first(2) : passes.subspan(1, 1);
}

// A stencil's neighbours in a row are one stream.
void Prefetcher::add_direct(const Stream& stream) {
  const Kernel& kernel = bench_.kernel;
  const int bytes = bytes_of(kernel.buffers[stream.buffer].dtype);
  const auto is_beside = [&](const Stream& other) {
    const Index gap = *other.index - *stream.index;
    return other.buffer == stream.buffer && gap.is_constant() &&
           std::abs(gap.constant) * bytes < cache_line_bytes;
  };
  if (stream.index->coefficient(bench_.schedule.prefetch_axis) != 0 &&
      std::ranges::none_of(direct_, is_beside))
    direct_.push_back(stream);
}

void Prefetcher::add_indirect(const Stream& stream, SmallVector<ValueId, 4> inputs) {
  const Kernel& kernel = bench_.kernel;
  if ((kernel.indices.variables(*stream.index) & bit(bench_.schedule.prefetch_axis)) == 0 ||
      kernel.indices.range(*stream.index).size() <
          min_table_bytes / bytes_of(kernel.buffers[stream.buffer].dtype))
    return;
  const std::vector<ValueId> needed = kernel.needed_for(std::move(inputs));
  // What another block may have overwritten is no longer an index that is safe to follow.
  const auto is_out_of_reach = [&](ValueId id) {
    const Value& value = kernel.values[id];
    return value.kind == ValueKind::part ||
           (value.kind == ValueKind::load && kernel.writes(static_cast<int>(value.number)));
  };
  if (std::ranges::any_of(needed, is_out_of_reach)) return;
  addresses_.values.insert(addresses_.values.end(), needed.begin(), needed.end());
  indirect_.push_back(stream);
}

void Prefetcher::ahead_of(const Pass& pass, const Point& point) {
  const auto own = std::ranges::find(passes_, &pass, [](const Pass& each) { return &each; });
  if (own == passes_.end() || (direct_.empty() && indirect_.empty())) return;
  const int axis = bench_.schedule.prefetch_axis;
  LoopIndices& indices = bench_.indices;
  Point later = point;
  Index& coordinate = later.coordinates[axis];
  coordinate = coordinate + bench_.schedule.prefetch_distance;
  const Index last = bench_.kernel.axes[axis].extent - 1;
  later.masks.push_back(
      {bit(axis), indices.nonnegative(last - indices.at_lane(coordinate, bench_.schedule.lanes() - 1))});
  later.pack_axis = -1;
  const int shares = static_cast<int>(passes_.size());
  if (shares > 1) {
    const Dimension& row = bench_.schedule.reduced.back();
    Index& along = later.coordinates[row.axes[0]];
    along = indices.pool.div(indices.at_lane(along, 0), shares) + indices.lane() +
            (own - passes_.begin()) * (row.extent / shares);
  }

  Frame frame(bench_, later);
  frame.reports_faults = false;
  for (const Stream& stream : direct_) {
    Site site = frame.site(stream.buffer, *stream.index);
    site.index = in_memory_order(stream, point, site.index);
    // Lanes a few elements apart, such as the points of a table, still use every line.
    const std::int64_t stride = indices.lane_stride(site.index).value_or(0);
    if (stride == 1 || (stride > 1 && stride <= line_elements(stream.buffer) && point.pack_axis < 0))
      emit(site, shares, static_cast<int>(stride));
  }
  evaluator_.evaluate(addresses_, addresses_.values, frame);
  for (const Stream& stream : indirect_) {
    const Expr wanted =
        stream.condition == always ? bench_.builder.boolean(true) : frame.values[stream.condition];
    const Site site{stream.buffer, frame.at(*stream.index), wanted};
    indices.lane_stride(site.index) ? emit(site) : bench_.memory.prefetch_each_lane(site);
  }
}

// Adjoining rows that are gone through crosswise are one run of memory, which arrives sooner if it is asked
// for in order: the variance of 256 columns took 2.1 ms so, and 3.0 ms in the order of the loads.
Index Prefetcher::in_memory_order(const Stream& stream, const Point& point, const Index& index) const {
  const Schedule& schedule = bench_.schedule;
  LoopIndices& indices = bench_.indices;
  if (const int packed = point.pack_axis; packed >= 0 && stream.index->coefficient(packed) == 1 &&
                                          indices.lane_stride(index) == bench_.kernel.axes[packed].extent)
    return indices.at_lane(index, 0) + point.coordinates[packed] * (schedule.lanes() - 1) + indices.lane();

  if (schedule.lanes_reduce || schedule.reduced.empty()) return index;
  const Dimension &columns = schedule.parallel.back(), &rows = schedule.reduced.back();
  const int across = columns.axes.back(), down = rows.axes.back();
  if (stream.index->coefficient(down) != columns.extent || schedule.prefetch_axis == across ||
      (schedule.prefetch_axis == down) != schedule.columns_inside)
    return index;
  const std::int64_t height = schedule.columns_inside ? rows.step() : rows.extent;
  const Index row = indices.pool.mod(point.coordinates[down], height);
  return index + indices.at_lane(point.coordinates[across], 0) * (height - 1) +
         row * (columns.width - columns.extent);
}

int Prefetcher::line_elements(int buffer) const {
  return cache_line_bytes / bytes_of(bench_.kernel.buffers[buffer].dtype);
}

// Once for each cache line.
void Prefetcher::emit(const Site& site, int shares, int stride) {
  const int lanes = bench_.indices.varies_by_lane(site.index) ? bench_.schedule.lanes() : 1;
  const int line = line_elements(site.buffer), span = lanes * stride;
  if (floor_mod(site.index.constant, line) >= span && lanes > 1) return;
  for (int first = 0; first < ceil_div(span, shares); first += line)
    bench_.memory.prefetch(site.buffer, bench_.indices.at_lane(site.index, first / stride) + first % stride);
}

}  // namespace sinter::ir
