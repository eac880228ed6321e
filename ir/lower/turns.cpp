#include "ir/lower/turns.hpp"

#include "ir/lower/prefix.hpp"

#include <algorithm>
#include <utility>

namespace sinter::ir {

State Turns::empty(ValueId combined, int lanes) {
  const State state = identity(bench_.builder, bench_.kernel.values[combined].combiner,
                               bench_.kernel.operand_dtypes(combined));
  return each_part(state, [&](Expr part) { return bench_.builder.splat(part, lanes); });
}

bool Turns::are_many() const {
  std::int64_t turns = 1;
  for (const Level& level : bench_.nest.reduced) turns *= level.serial;
  return turns > turns_without_drift;
}

Running Turns::start(const Pass& pass, const Points& rows) {
  const Schedule& schedule = bench_.schedule;
  Running running;
  for (const Point& row : rows) {
    const int across_rows = row.has_lanes ? schedule.lanes() : 1;
    for (const ValueId id : pass.reductions) {
      const Value& value = bench_.kernel.values[id];
      State state = empty(id, schedule.lanes_reduce && !folds_lanes() ? schedule.lanes() : across_rows);
      // Rows side by side have had as many elements, so they share a count and the divisions by it.
      if (value.combiner == Combiner::moments && value.operands.size() == 1 && !schedule.lanes_reduce &&
          !schedule.columns_inside)
        state[2] = empty(id, 1)[2];
      running.reductions.push_back({value.combiner, std::move(state)});
    }
    for (const ValueId id : pass.scans)
      running.scans.push_back({bench_.kernel.values[id].combiner, empty(id, across_rows)});
  }
  if (are_many()) running.scans = widened(std::move(running.scans));
  return running;
}

// All loads come before all stores, so that they can be in flight together.
Running Turns::take(const Pass& pass, const Points& points, Running running) {
  std::deque<Frame> frames;
  for (const Point& point : points) frames.emplace_back(bench_, point);

  std::span<const ValueId> rest = pass.values;
  for (std::size_t k = 0; k < pass.scans.size(); ++k) {
    const auto before = static_cast<std::size_t>(std::ranges::find(rest, pass.scans[k]) - rest.begin());
    for (Frame& frame : frames) evaluator_.evaluate(pass, rest.first(before), frame);
    scan(pass, k, frames, running.scans);
    rest = rest.subspan(before + 1);
  }
  for (Frame& frame : frames) {
    prefetcher_.ahead_of(pass, frame.point);
    evaluator_.evaluate(pass, rest, frame);
    evaluator_.keep(pass, frame);
  }
  reduce(pass, frames, running.reductions);
  for (const Store* each : pass.stores) store(*each, frames);
  return running;
}

Expr Turns::evaluate(ValueId value, const Point& point) {
  Frame frame(bench_, point);
  evaluator_.evaluate({}, bench_.kernel.needed_for({value}), frame);
  return frame.values[value];
}

// A thread's lanes are not a vector, so one state serves them all.
bool Turns::folds_lanes() const { return bench_.schedule.lanes_reduce && bench_.nest.threads > 1; }

void Turns::reduce(const Pass& pass, const std::deque<Frame>& frames, Partials& reductions) {
  for (std::size_t i = 0; i < reductions.size(); ++i) {
    const ValueId id = pass.reductions[i % pass.reductions.size()];
    std::vector<Batch> batches;
    for (const Frame& frame : frames)
      if (std::cmp_equal(frame.point.row, i / pass.reductions.size())) add_batches(id, frame, batches);
    if (!batches.empty())
      reductions[i].state = absorb(reductions[i], empty(id, 1), batches, positions_ascend(id));
  }
}

void Turns::add_batches(ValueId reduction, const Frame& frame, std::vector<Batch>& batches) {
  LoopBuilder& builder = bench_.builder;
  const auto add = [&](State element, Expr exists) {
    if (batches.empty() || batches.back().exists.id != exists.id) batches.push_back({{}, exists});
    batches.back().elements.push_back(std::move(element));
  };
  const State element = frame.operands_of(reduction);
  Expr exists = frame.inside(bench_.kernel.axes_with(Role::reduced));
  if (frame.point.is_new) exists = exists & *frame.point.is_new;
  if (folds_lanes()) {
    for (int lane = 0; lane < (frame.point.has_lanes ? bench_.schedule.lanes() : 1); ++lane) {
      const auto own = [&](Expr part) {
        return builder.lanes(part) == 1 ? part : builder.lanes_of(part, lane, 1);
      };
      add(each_part(element, own), own(exists));
    }
  } else if (bench_.schedule.lanes_reduce && !frame.point.has_lanes) {
    // A single element among vectors goes to the first lane.
    add(element, exists & bench_.indices.nonnegative(bench_.indices.lane() * -1));
  } else {
    add(element, exists);
  }
}

// Whether the last operand counts the points of a row in the order in which a thread meets them.
bool Turns::positions_ascend(ValueId reduction) const {
  const Kernel& kernel = bench_.kernel;
  const std::vector<Level>& levels = bench_.nest.reduced;
  const Value& position = kernel.values[kernel.values[reduction].operands.back()];
  return levels.size() == 1 && !bench_.schedule.row_start && position.kind == ValueKind::index &&
         position.index == kernel.position(levels[0].axes);
}

void Turns::load_early(const Points& rows) {
  SmallVector<ValueId, 4> loads;
  for (const ValueId id : passes.back().values)
    if (const Value& value = bench_.kernel.values[id]; value.kind == ValueKind::load && value.pass == 0)
      loads.push_back(id);
  const std::vector<ValueId> needed = bench_.kernel.needed_for(std::move(loads));
  for (const Point& row : rows) {
    Frame frame(bench_, row);
    evaluator_.evaluate({}, needed, frame);
  }
}

void Turns::scan(const Pass& pass, std::size_t number, std::deque<Frame>& frames, Partials& carries) {
  const ValueId id = pass.scans[number];
  const State nothing = empty(id, 1);
  Points points;
  std::vector<State> elements;
  for (const Frame& frame : frames) {
    points.push_back(frame.point);
    elements.push_back(
        select(frame.inside(bench_.kernel.axes_with(Role::reduced)), frame.operands_of(id), nothing));
  }
  std::vector<Partial*> own;
  for (std::size_t k = number; k < carries.size(); k += pass.scans.size()) own.push_back(&carries[k]);
  scan_turn(bench_, nothing, points, elements, own);
  for (std::size_t i = 0; i < frames.size(); ++i) frames[i].scanned[id] = elements[i];
}

void Turns::store(const Store& store, std::deque<Frame>& frames) {
  if (store.across) return totals.add(store, frames);
  std::vector<Memory::Write> writes;
  for (Frame& frame : frames) {
    Site site = staging.site(frame, store.buffer, store.index);
    if (store.condition != always) {
      site.mask = site.mask & frame.values[store.condition] &
                  frame.inside(bench_.kernel.values[store.condition].axes);
      site.pack = {};
    }
    if (store.update) {
      site.mask = site.mask & frame.inside(~Variables{0});
      bench_.memory.update(target_copy.site(site), frame.values[store.value], *store.update,
                           frame.point.has_lanes, bench_.schedule.atomic);
      continue;
    }
    // What a row has only one of is stored by its first thread.
    if (!bench_.kernel.along_row(store))
      for (const Level& level : bench_.nest.reduced)
        site.mask = site.mask & bench_.indices.nonnegative((level.thread + level.rank) * -1);
    writes.push_back({std::move(site), frame.values[store.value]});
  }
  bench_.memory.store(writes);
}

void Turns::finish(const Pass& pass, const Points& rows, const Partials& reductions) {
  auto partial = reductions.begin();
  for (const Point& row : rows)
    for (const ValueId reduction : pass.reductions) evaluator_.finish(row.row, reduction, (partial++)->state);
}

}  // namespace sinter::ir
