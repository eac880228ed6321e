#include "ir/lower/totals.hpp"

#include <algorithm>

namespace sinter::ir {

ColumnTotals::ColumnTotals(Workbench& bench) : bench_(bench) {
  for (const Store& store : bench.kernel.stores)
    if (store.across) stores_.push_back(&store);
  if (stores_.empty()) return;
  Nest& nest = bench.nest;
  const bool holds = nest.threads > 1 && nest.takes_row_at_once();
  nest.for_each(nest.reduced, {nest.origin()}, [&](const Nest::Points& points) {
    if (holds) row_ = points;
    for (const Store* store : stores_)
      for (const Point& point : points)
        if (holds) {
          held.push_back(bench.builder.splat(identity(*store), point.has_lanes ? bench.schedule.lanes() : 1));
        } else {
          set(*store, point, identity(*store));
        }
  });
}

Expr ColumnTotals::identity(const Store& store) {
  return {&bench_.builder,
          bench_.builder.constant(identity_of(*store.across, bench_.kernel.dtype(store.value)))};
}

// As an update, which never bypasses the caches.
void ColumnTotals::set(const Store& store, const Point& point, Expr value) {
  bench_.memory.update(Frame(bench_, point).site(store.buffer, store.index), value, Combiner::last,
                       point.has_lanes, false);
}

void ColumnTotals::add(const Store& store, std::deque<Frame>& frames) {
  const auto first =
      static_cast<std::size_t>(std::ranges::find(stores_, &store) - stores_.begin()) * row_.size();
  for (std::size_t i = 0; Frame& frame : frames) {
    const Expr row_exists = frame.inside(bench_.kernel.axes_with(Role::parallel));
    const Expr value = frame.values[store.value];
    if (row_.empty()) {
      Site site = frame.site(store.buffer, store.index);
      site.mask = site.mask & row_exists;
      bench_.memory.update(site, value, *store.across, frame.point.has_lanes, false);
    } else {
      Expr& total = held[first + i++ % row_.size()];
      total = select(row_exists, accumulate(*store.across, {total}, {value})[0], total);
    }
  }
}

void ColumnTotals::finish() {
  auto total = held.begin();
  for (const Store* store : stores_)
    for (const Point& point : row_) set(*store, point, *total++);
}

}  // namespace sinter::ir
