#include "ir/lower/lower.hpp"

#include "ir/lower/collective.hpp"
#include "ir/lower/evaluate.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// After this many turns a float32 accumulator is emptied into a float64 total, so that sums do not drift.
constexpr std::int64_t turns_per_block = 256;
constexpr int cache_line_bytes = 64;

using Points = Nest::Points;
using Carried = Nest::Carried;
using Partials = std::vector<Partial>;

Carried flatten(const Partials& partials) {
  Carried carried;
  for (const Partial& partial : partials)
    carried.insert(carried.end(), partial.state.begin(), partial.state.end());
  return carried;
}

Partials unflatten(Partials like, const Carried& carried) {
  auto next = carried.begin();
  for (Partial& partial : like)
    for (Expr& part : partial.state) part = *next++;
  return like;
}

Partials merged(Partials totals, const Partials& more) {
  for (std::size_t i = 0; i < totals.size(); ++i)
    totals[i].state = accumulate(totals[i].combiner, totals[i].state, more[i].state);
  return totals;
}

int lanes_of(const Schedule& schedule) {
  const auto& dimensions = schedule.lanes_reduce ? schedule.reduced : schedule.parallel;
  return dimensions.empty() ? 1 : dimensions.back().width;
}

class Lowering {
 public:
  Lowering(const Kernel& kernel, const Schedule& schedule)
      : kernel_(kernel),
        schedule_(schedule),
        passes_(plan_passes(kernel, schedule.keep_rows)),
        indices_(builder_, lanes_of(schedule), schedule.narrow_indices),
        memory_(builder_, indices_, schedule.track_alignment, schedule.streaming),
        nest_(kernel, schedule, builder_, indices_),
        evaluator_(kernel, nest_, builder_, indices_, memory_) {}

  Lowered run() && {
    const auto outer = std::span<const Level>(nest_.parallel)
                           .first(nest_.parallel.size() - (schedule_.columns_inside ? 1 : 0));
    for_each(outer, {nest_.origin()}, [&](const Points& rows) {
      if (schedule_.columns_inside) return sweep_columns(rows);
      for (std::size_t pass = 0; pass + 1 < passes_.size(); ++pass) go_along(passes_[pass], rows);
      visit(passes_.back(), rows, {});
    });
    // A block's shared memory must outlive its peers' reads.
    if (nest_.cluster > 1) builder_.effect({.code = Code::cluster_barrier});

    Lowered lowered{std::move(builder_).finish(), evaluator_.scalars()};
    lowered.loops.words = static_cast<int>(kernel_.buffers.size() + lowered.scalars.size());
    lowered.loops.threads = nest_.threads;
    lowered.loops.cluster = nest_.cluster;
    return lowered;
  }

 private:
  void for_each(std::span<const Level> levels, const Points& outer,
                const std::function<void(const Points&)>& body) {
    nest_.run(levels, outer, {}, [&](const Points& points, const Carried&) {
      body(points);
      return Carried{};
    });
  }

  // Without threads to hide latency, each unrolled copy has accumulators of its own.
  int accumulators() const {
    return nest_.threads == 1 && !schedule_.columns_inside ? nest_.reduced.back().unroll : 1;
  }

  // By row, then reduction, then copy.
  Partials empty_partials(const Pass& pass, const Points& rows, int copies) {
    Partials partials;
    for (const Point& row : rows) {
      for (const ValueId reduction : pass.reductions) {
        const Combiner combiner = kernel_.values[reduction].combiner;
        State state = identity(builder_, combiner, kernel_.operand_dtypes(reduction));
        for (Expr& part : state)
          part = builder_.splat(part, schedule_.lanes_reduce || row.has_lanes ? lanes_of(schedule_) : 1);
        partials.insert(partials.end(), copies, {combiner, state});
      }
    }
    return partials;
  }

  Partials merge_copies(const Partials& partials) const {
    Partials result;
    for (std::size_t i = 0; i < partials.size(); ++i) {
      if (i % accumulators() == 0) {
        result.push_back(partials[i]);
      } else {
        result.back().state = accumulate(result.back().combiner, result.back().state, partials[i].state);
      }
    }
    return result;
  }

  void go_along(const Pass& pass, const Points& rows) {
    const Partials empty = empty_partials(pass, rows, accumulators());
    const Nest::Body body = [&](const Points& points, const Carried& carried) {
      Partials partials = unflatten(empty, carried);
      // A turn's own moments have counts that are known, so that only their merge divides.
      const auto starts_afresh = [&](std::size_t i) {
        return partials[i].combiner == Combiner::moments && points.size() > rows.size() * accumulators();
      };
      Partials turn = partials;
      for (std::size_t i = 0; i < turn.size(); ++i)
        if (starts_afresh(i)) turn[i] = empty[i];
      turn = visit(pass, points, std::move(turn));
      for (std::size_t i = 0; i < turn.size(); ++i)
        if (starts_afresh(i)) turn[i].state = accumulate(turn[i].combiner, partials[i].state, turn[i].state);
      return flatten(turn);
    };
    Partials partials =
        needs_blocks(empty)
            ? sum_in_blocks(pass, rows, empty, body)
            : merge_copies(unflatten(empty, nest_.run(nest_.reduced, rows, flatten(empty), body)));
    combine_across_row(partials, nest_, builder_, indices_, memory_);
    finish(pass, rows, partials);
  }

  void finish(const Pass& pass, const Points& rows, const Partials& partials) {
    auto partial = partials.begin();
    for (const Point& row : rows)
      for (const ValueId reduction : pass.reductions)
        evaluator_.finish(row.row, reduction, (partial++)->state);
  }

  // Goes along the block's columns once for each turn of the reduction.
  void sweep_columns(const Points& outer) {
    const Pass& pass = passes_.front();
    const std::span<const Level> columns(&nest_.parallel.back(), 1);
    Point vector;
    vector.has_lanes = true;
    const Partials empty = empty_partials(pass, {vector}, 1);
    std::vector<int> buffers;
    for (const Expr part : flatten(empty))
      buffers.push_back(memory_.add_scratch(part.dtype(), columns[0].tile()));
    const auto load = [&](const Point& point) {
      Carried parts;
      for (const int buffer : buffers)
        parts.push_back(memory_.load({buffer, point.column, builder_.boolean(true)}));
      return unflatten(empty, parts);
    };
    const auto store = [&](const Point& point, const Partials& partials) {
      auto buffer = buffers.begin();
      for (const Expr part : flatten(partials))
        memory_.store({*buffer++, point.column, builder_.boolean(true)}, part);
    };

    for_each(columns, outer, [&](const Points& points) { store(points[0], empty); });
    for_each(nest_.reduced, outer, [&](const Points& turn) {
      for_each(columns, turn, [&](const Points& points) {
        store(points[0], merged(load(points[0]), visit(pass, points, empty)));
      });
    });
    for_each(columns, outer, [&](const Points& points) {
      finish(pass, points, load(points[0]));
      visit(passes_.back(), points, {});
    });
  }

  bool needs_blocks(const Partials& partials) const {
    std::int64_t turns = 1;
    for (const Level& level : nest_.reduced) turns *= level.serial;
    return turns > turns_per_block && std::ranges::any_of(partials, [](const Partial& partial) {
             return drifts(partial.combiner) && is_float(partial.state[0].dtype());
           });
  }

  Partials sum_in_blocks(const Pass& pass, const Points& rows, const Partials& empty,
                         const Nest::Body& body) {
    const Partials narrow = empty_partials(pass, rows, 1);
    const auto as = [&](DType dtype, Partials partials) {
      for (std::size_t i = 0; i < partials.size(); ++i)
        if (drifts(narrow[i].combiner) && narrow[i].state[0].dtype() == DType::float32)
          for (Expr& part : partials[i].state) part = cast(part, dtype);
      return partials;
    };
    const auto add_block = [&](const Stretch& block, const Points& outer, const Carried& carried) {
      const Partials sums =
          as(DType::float64, merge_copies(unflatten(empty, nest_.run(block, outer, flatten(empty), body))));
      return flatten(merged(unflatten(narrow, carried), sums));
    };
    const auto add_stretches = [&](const Points& outer, Carried totals) {
      for (const Stretch& stretch : nest_.stretches(nest_.reduced.back())) {
        if (stretch.most_turns <= turns_per_block) {
          totals = add_block(stretch, outer, totals);
          continue;
        }
        const Expr blocks = stretch.end.integer(ceil_div(stretch.most_turns, turns_per_block));
        totals = builder_.loop(blocks.integer(0), blocks, totals, [&](Expr number, const Carried& carried) {
          Stretch block = stretch;
          block.begin = stretch.begin + number * number.integer(turns_per_block);
          block.end = apply(Op::min, block.begin + number.integer(turns_per_block), stretch.end);
          return add_block(block, outer, carried);
        });
      }
      return totals;
    };
    const auto outer_levels = std::span<const Level>(nest_.reduced).first(nest_.reduced.size() - 1);
    return as(
        DType::float32,
        unflatten(narrow, nest_.run(outer_levels, rows, flatten(as(DType::float64, narrow)), add_stretches)));
  }

  // One turn of a pass. All loads come before all stores, so that they can be in flight together.
  Partials visit(const Pass& pass, const Points& points, Partials partials) {
    std::vector<std::vector<Memory::Write>> writes(pass.stores.size());
    for (const Point& point : points) {
      if (&pass == &passes_[passes_.size() > 2 ? 1 : 0]) prefetch(point);
      const std::vector<Expr> values = evaluator_.evaluate(pass, point);
      for (std::size_t k = 0; k < pass.reductions.size(); ++k) {
        const int copies = accumulators();
        add_point(partials[(point.row * pass.reductions.size() + k) * copies + point.unrolled % copies],
                  kernel_.values[pass.reductions[k]], values, point);
      }
      for (std::size_t k = 0; k < pass.stores.size(); ++k)
        writes[k].push_back({store_site(*pass.stores[k], point), values[pass.stores[k]->value]});
    }
    for (const auto& copies : writes) memory_.store(copies);
    return partials;
  }

  void add_point(Partial& partial, const Value& reduction, const std::vector<Expr>& values,
                 const Point& point) {
    State element;
    for (const ValueId operand : reduction.operands) element.push_back(values[operand]);
    const State next = accumulate(partial.combiner, partial.state, element);
    const Expr counts = evaluator_.inside(point, kernel_.axes_with(Role::reduced));
    for (std::size_t part = 0; part < next.size(); ++part)
      partial.state[part] = select(counts, next[part], partial.state[part]);
  }

  Site store_site(const Store& store, const Point& point) {
    Site site = evaluator_.site(store.buffer, store.index, point);
    // What a row has only one of is stored by its first thread.
    if (!kernel_.along_row(store))
      for (const Level& level : nest_.reduced)
        site.mask = site.mask & indices_.nonnegative((level.thread + level.rank) * -1);
    return site;
  }

  // With several passes this happens in the second, where memory would otherwise idle.
  void prefetch(const Point& point) {
    if (schedule_.prefetch_distance == 0) return;
    for (const Value& value : kernel_.values) {
      const std::int64_t ahead =
          value.index.coefficient(schedule_.prefetch_axis) * schedule_.prefetch_distance;
      if (value.kind != ValueKind::load || ahead == 0) continue;
      const Site site = evaluator_.site(static_cast<int>(value.number), value.index, point);
      const int bytes = bytes_of(value.dtype);
      if (indices_.lane_stride(site.index) == 1 &&
          floor_mod(site.index.constant * bytes, cache_line_bytes) < lanes_of(schedule_) * bytes)
        for (int lane = 0; lane < lanes_of(schedule_); lane += cache_line_bytes / bytes)
          memory_.prefetch(site.buffer, site.index + ahead + lane);
    }
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  std::vector<Pass> passes_;
  LoopBuilder builder_;
  LoopIndices indices_;
  Memory memory_;
  Nest nest_;
  Evaluator evaluator_;
};

}  // namespace

Lowered lower(const Kernel& kernel, const Schedule& schedule) { return Lowering(kernel, schedule).run(); }

}  // namespace sinter::ir
