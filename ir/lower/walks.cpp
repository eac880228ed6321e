#include "ir/lower/walks.hpp"

#include "ir/lower/collective.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

using Points = Nest::Points;
using Carried = Nest::Carried;

class RowPass {
 public:
  RowPass(Workbench& bench, Turns& turns, const Pass& pass, const Points& rows)
      : bench_(bench),
        nest_(bench.nest),
        turns_(turns),
        pass_(pass),
        rows_(rows),
        start_(turns.start(pass, rows)) {}

  void run() {
    const bool needs_blocks =
        turns_.are_many() &&
        std::ranges::any_of(start_.reductions, [](const Partial& p) { return drifts(p); });
    Partials reductions =
        needs_blocks
            ? sum_in_blocks()
            : start_.with_parts(nest_.run(nest_.reduced, rows_, start_.flattened(), turn())).reductions;
    if (nest_.threads > 1 && &pass_ == &turns_.passes.front()) turns_.load_early(rows_);
    combine_across_row(bench_, reductions);
    turns_.finish(pass_, rows_, reductions);
  }

 private:
  Nest::Body turn() {
    return [this](const Points& points, const Carried& carried) {
      return turns_.take(pass_, points, start_.with_parts(carried)).flattened();
    };
  }

  // Every so many turns the accumulators are emptied into float64 totals.
  Partials sum_in_blocks() {
    const Running wide{widened(start_.reductions), start_.scans};
    const std::span<const Level> levels = nest_.reduced;
    // Short inner loops go into a block whole.
    std::size_t cut = levels.size() - 1;
    for (; cut > 0 && levels[cut].serial <= block_length_; --cut) block_length_ /= levels[cut].serial;
    inside_block_ = levels.subspan(cut + 1);
    const Carried carried =
        nest_.run(levels.first(cut), rows_, wide.flattened(), [&](const Points& outer, Carried totals) {
          for (const Stretch& stretch : nest_.stretches(levels[cut]))
            totals = add_stretch(stretch, outer, totals);
          return totals;
        });
    Partials totals = start_.with_parts(carried).reductions;
    for (std::size_t i = 0; i < totals.size(); ++i)
      totals[i].state = cast_like(totals[i].state, start_.reductions[i].state);
    return totals;
  }

  Carried add_stretch(const Stretch& stretch, const Points& outer, const Carried& totals) {
    const std::int64_t length = block_length_;
    if (stretch.most_turns <= length) return add_block(stretch, outer, totals);
    const Expr blocks = stretch.end.integer(ceil_div(stretch.most_turns, length));
    return bench_.builder.loop(blocks.integer(0), blocks, totals, [&](Expr number, const Carried& carried) {
      Stretch block = stretch;
      block.begin = stretch.begin + number * number.integer(length);
      block.end = apply(Op::min, block.begin + number.integer(length), stretch.end);
      return add_block(block, outer, carried);
    });
  }

  Carried add_block(const Stretch& block, const Points& outer, const Carried& carried) {
    const Running totals = start_.with_parts(carried);
    const auto inside = [&](const Points& points, Carried values) {
      return nest_.run(inside_block_, points, std::move(values), turn());
    };
    Running own = start_.with_parts(
        nest_.run(block, outer, Running{start_.reductions, totals.scans}.flattened(), inside));
    own.reductions = merged(totals.reductions, own.reductions);
    return own.flattened();
  }

  Workbench& bench_;
  Nest& nest_;
  Turns& turns_;
  const Pass& pass_;
  const Points& rows_;
  const Running start_;
  std::int64_t block_length_ = Turns::turns_without_drift;
  std::span<const Level> inside_block_;
};

}  // namespace

void go_along_rows(Workbench& bench, Turns& turns) {
  Carried& totals = turns.totals.held;
  totals = bench.nest.run(bench.nest.parallel, {bench.nest.origin()}, totals,
                          [&](const Points& rows, Carried so_far) {
                            totals = std::move(so_far);
                            turns.staging.fetch(rows.front());
                            for (const Pass& pass : std::span(turns.passes).first(turns.passes.size() - 1))
                              RowPass(bench, turns, pass, rows).run();
                            turns.take(turns.passes.back(), rows, {});
                            turns.staging.flush(rows.front());
                            return totals;
                          });
  turns.totals.finish();
  turns.target_copy.finish();
}

void sweep_columns(Workbench& bench, Turns& turns) {
  Nest& nest = bench.nest;
  const Pass& pass = turns.passes.front();
  const std::span<const Level> parallel = nest.parallel, columns = parallel.last(1);
  Point vector;
  vector.has_lanes = true;
  const Running start = turns.start(pass, {vector});

  std::vector<int> buffers;
  for (const Expr part : start.flattened())
    buffers.push_back(bench.memory.add_scratch(part.dtype(), columns[0].tile()));
  const auto load = [&](const Point& point) {
    Carried parts;
    for (const int buffer : buffers)
      parts.push_back(bench.memory.load({buffer, point.column, bench.builder.boolean(true)}));
    return start.with_parts(parts);
  };
  const auto store = [&](const Point& point, const Running& running) {
    auto buffer = buffers.begin();
    for (const Expr part : running.flattened())
      bench.memory.store({*buffer++, point.column, bench.builder.boolean(true)}, part);
  };

  nest.for_each(parallel.first(parallel.size() - 1), {nest.origin()}, [&](const Points& outer) {
    if (!buffers.empty())
      nest.for_each(columns, outer, [&](const Points& points) { store(points[0], start); });
    nest.for_each(nest.reduced, outer, [&](const Points& turn) {
      nest.for_each(columns, turn, [&](const Points& points) {
        store(points[0], turns.take(pass, points, load(points[0])));
      });
    });
    if (turns.passes.back().stores.empty()) return;
    nest.for_each(columns, outer, [&](const Points& points) {
      turns.finish(pass, points, load(points[0]).reductions);
      turns.take(turns.passes.back(), points, {});
    });
  });
}

}  // namespace sinter::ir
