// Kernels with no reduced axis.
#include "backends/cpu/heuristics/draft.hpp"

#include <bit>

namespace sinter::cpu::heuristics {
namespace {

void move_to_back(std::vector<Dimension>& dimensions, int axis) {
  const auto found = std::ranges::find(dimensions, axis, [](const Dimension& d) { return d.axes[0]; });
  std::rotate(found, found + 1, dimensions.end());
}

// Blocks of 8 rows by a cache line, in tiles of up to 1024 rows. a + b.T of 4096 x 4096 took 6.2 ms so, 7.3
// ms with blocks of 16 rows and 12.9 ms with 4.
void transposing(Draft& draft, int across, int inner) {
  move_to_back(draft.schedule.parallel, across);
  move_to_back(draft.schedule.parallel, inner);
  Dimension& rows = draft.schedule.parallel.end()[-2];
  Dimension& columns = draft.schedule.parallel.back();
  const int bytes = draft.traffic.front().element_bytes;
  const bool is_cheap = draft.work * 16 <= max_packed_work / 2;
  rows.width = static_cast<int>(std::min<std::int64_t>(rows.extent, is_cheap ? std::max(16 / bytes, 8) : 4));
  columns.width = is_cheap ? std::max(draft.lanes, std::min(draft.unit.bytes / bytes, 32)) : draft.lanes;
  columns.width =
      std::min<int>(columns.width, std::bit_floor<unsigned>(std::clamp<std::int64_t>(columns.extent, 4, 64)));
  // A few long rows are better written through the caches: 32 of them took 4.4 ms so, and 5.5 ms streamed.
  if (is_cheap && rows.extent > 64 && columns.extent * bytes >= cache_line_bytes) {
    columns.unroll = std::max(cache_line_bytes / bytes / columns.width, 1);
    draft.stores = Stores::by_lines;
  }
  draft.schedule.tail = ir::Tail::scalar;
  // Only a large transpose is worth a binary of its own, in which ragged edges are vectors too.
  const bool is_large = draft.kernel.points(Role::parallel) >= 1 << 20;
  rows.may_change = !is_large && rows.extent > rows.width;
  columns.may_change = !is_large && columns.extent > 4 * columns.step();
  if (!is_large) return fill(draft.schedule.parallel, draft.task_points());

  // Each column of a tile holds a line in the cache, so they are few unless something is read along them.
  const bool reads_along = std::ranges::any_of(draft.traffic, [&](const Traffic& access) {
    return !access.is_store && access.stride(inner) == 1 && access.stride(across) != 0;
  });
  const std::int64_t least = reads_along                            ? 8 * cache_line_bytes / bytes
                             : bytes >= 4 && columns.extent >= 1024 ? 2 * columns.step()
                                                                    : 0;
  rows.serial = ceil_div(std::min<std::int64_t>(rows.extent, reads_along ? 512 : 1024), rows.step());
  columns.serial =
      std::max<std::int64_t>(std::max(draft.task_points() / 2 / rows.tile(), least) / columns.step(), 1);
  if (rows.grid() == 1 && rows.serial > 1) draft.prefetch(inner, columns.tile());
}

}  // namespace

void schedule_pointwise(Draft& draft) {
  std::vector<Dimension>& parallel = draft.schedule.parallel;
  const std::size_t count = parallel.size();
  const Dimension inner = parallel.back();
  const auto across = transposed_axis(draft.kernel, draft.traffic, inner.axes[0]);
  const bool gathers_rows = draft.is_indexed_whole(inner);
  if (draft.flatten()) {
    fill(parallel, draft.task_points());
  } else if (count > 1 && inner.extent % draft.lanes != 0 && draft.packable(inner) &&
             (!(across || gathers_rows) || inner.extent <= 4)) {
    // Pixels, say: the lanes go across them, and each channel has its own copy of the code.
    std::swap(parallel[count - 1], parallel[count - 2]);
    parallel[count - 2].width = static_cast<int>(inner.extent);
    parallel.back().width = draft.lanes;
    draft.schedule.tail = ir::Tail::scalar;
    fill(parallel, draft.task_points() / inner.extent);
  } else if (across) {
    transposing(draft, *across, inner.axes[0]);
  } else {
    draft.widen(parallel.back());
    draft.stores = Stores::in_order;
    fill(parallel, draft.task_points());
    if (gathers_rows && count > 1 && inner.extent <= max_prefetched_row) {
      draft.prefetch(parallel[count - 2].axes[0], ceil_div(indexed_ahead, inner.extent));
    } else {
      draft.prefetch(inner.axes[0], prefetched_elements);
    }
  }
}

}  // namespace sinter::cpu::heuristics
