#include "ir/lower/nest.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace sinter::ir {

Nest::Nest(const Kernel& kernel, const Schedule& schedule, LoopBuilder& builder, LoopIndices& indices)
    : kernel_(kernel), schedule_(schedule), builder_(builder), indices_(indices) {
  for (const Dimension& dimension : schedule.parallel) parallel.push_back({dimension});
  for (const Dimension& dimension : schedule.reduced) reduced.push_back({dimension, true});
  if (auto& levels = schedule.lanes_reduce ? reduced : parallel; !levels.empty())
    levels.back().has_lanes = true;
  assign_threads();
  assign_blocks();
}

// Neighbouring threads run along the dimension that has the lanes.
void Nest::assign_threads() {
  std::vector<Level*> order;
  for (auto* levels :
       {schedule_.lanes_reduce ? &reduced : &parallel, schedule_.lanes_reduce ? &parallel : &reduced})
    for (Level& level : std::views::reverse(*levels)) order.push_back(&level);
  for (Level* level : order) {
    level->thread_stride = threads;
    threads *= level->threads;
    cluster *= level->cluster;
  }
  if (threads > 1)
    thread =
        indices_.variable(builder_.pure({.code = Code::thread, .type = {DType::int32}}), {0, threads - 1});
  for (Level* level : order)
    level->thread = indices_.pool.mod(indices_.pool.div(thread, level->thread_stride), level->threads);
}

// Neighbouring blocks take neighbouring rows of the same chunk.
void Nest::assign_blocks() {
  std::vector<Level*> order;
  if (schedule_.chunks() > 1 || parallel.empty())
    for (Level& level : reduced) order.push_back(&level);
  for (Level& level : parallel) order.push_back(&level);

  std::vector<std::int64_t> grids;
  for (const Level* level : order)
    grids.push_back(
        std::max<std::int64_t>(level->grid(), level == order.front() && level->may_change ? 2 : 1));
  const Index block = indices_.variable(builder_.pure({.code = Code::block, .type = {DType::int32}}),
                                        {0, product(grids) * cluster - 1});
  const bool crosses = kernel_.crosses();
  const std::vector<Index> blocks = indices_.pool.unravel(indices_.pool.div(block, cluster), grids);
  for (std::size_t i = 0; i < order.size(); ++i) {
    order[i]->block = blocks[i];
    if (order[i]->reduced) chunk_ = chunk_ * grids[i] + blocks[i];
    if (crosses) chunk_ = (chunk_ * grids[i] + blocks[i]) * order[i]->threads + order[i]->thread;
  }
  if (cluster > 1) reduced.back().rank = indices_.pool.mod(block, cluster);
}

Point Nest::origin() const {
  Point point{std::vector<Index>(kernel_.axes.size())};
  if (kernel_.axes_with(Role::chunk) != 0) point.coordinates.back() = chunk_;
  return point;
}

void Nest::place(Point& point, const Level& level, const Index& position) {
  Extents extents;
  for (const int axis : level.axes) extents.push_back(kernel_.axes[axis].extent);
  const std::vector<Index> coordinates = indices_.pool.unravel(position, extents);
  for (std::size_t i = 0; i < coordinates.size(); ++i) point.coordinates[level.axes[i]] = coordinates[i];
}

bool Nest::takes_row_at_once() {
  return std::ranges::all_of(reduced, [&](const Level& level) {
    const std::vector<Stretch> all = stretches(level);
    return all.size() == 1 && all[0].only_turn;
  });
}

std::vector<Stretch> Nest::stretches(const Level& level) {
  const std::int64_t step = level.step();
  if (level.has_lanes && level.threads == 1 && schedule_.row_start) return aligned_stretches(level);
  if (level.reduced && schedule_.row_start) {
    ensure(level.threads >= level.width, "a realigned row has too few threads for its ends");
    const Stretch vectors =
        stretch(level, level.unroll, level.width, {0, ceil_div(level.extent, step) - 1}, true);
    const auto ends = [&](bool head, bool tail) {
      return Stretch{&level, 1, 1, true, 1, {}, level.block, {}, {}, head, tail};
    };
    // Unless the order matters, both ends are loaded along with the first vectors.
    if (kernel_.scans()) return {ends(true, false), vectors, ends(false, true)};
    return {ends(true, true), vectors};
  }
  const std::int64_t full_steps = level.extent / step;
  const bool ragged = level.extent % step != 0;
  const bool always_has_tail = level.may_change && level.threads == 1 && step > 1;
  if (schedule_.tail == Tail::masked || !(ragged || always_has_tail)) {
    const bool masked = ragged || (level.may_change && level.threads > 1);
    return full_stretches(level, ceil_div(level.extent, step), masked);
  }

  std::vector<Stretch> all;
  if (full_steps > 0 || level.may_change || level.grid() > 1) all = full_stretches(level, full_steps, false);
  if (const std::optional<Stretch> tail = overlapping_tail(level)) {
    all.push_back(*tail);
    return all;
  }
  const int width = level.has_lanes && (level.reduced || schedule_.tail != Tail::scalar) ? level.width : 1;
  const std::int64_t unit = std::int64_t{level.cluster} * level.threads * width;
  all.push_back(
      stretch(level, 1, width, {full_steps * (step / unit), ceil_div(level.extent, unit) - 1}, unit > 1));
  return all;
}

// One thread's loop is cut around the few places where a condition on its axis changes, as where the pieces
// of a join meet. Between those the ranges settle the conditions, and no mask is left.
std::vector<Stretch> Nest::full_stretches(const Level& level, std::int64_t steps, bool masked) {
  constexpr std::size_t most_stretches = 7;
  constexpr std::int64_t most_work = 128;
  std::set<std::int64_t> cuts{0, steps};
  if (threads == 1 && level.has_lanes && level.axes.size() == 1 && !level.may_change && !masked &&
      kernel_.work() <= most_work) {
    for (const Value& value : kernel_.values) {
      const std::int64_t slope = value.index.coefficient(level.axes[0]);
      if (value.kind != ValueKind::nonnegative || value.index.terms.size() != 1 || std::abs(slope) != 1)
        continue;
      const std::int64_t change = slope > 0 ? -value.index.constant : value.index.constant + 1;
      for (const std::int64_t turn : {floor_div(change, level.step()), -floor_div(-change, level.step())})
        cuts.insert(std::clamp<std::int64_t>(turn, 0, steps));
    }
  }
  if (cuts.size() <= 2 || cuts.size() > most_stretches + 1)
    return {stretch(level, level.unroll, level.width, {0, steps - 1}, masked)};
  std::vector<Stretch> all;
  for (auto cut = cuts.begin(); *cut < steps; ++cut) {
    const Range turns{*cut, *std::next(cut) - 1};
    all.emplace_back(stretch(level, level.unroll, level.width, turns, false)).turns = turns;
  }
  return all;
}

// Computing some points twice needs no masks. They must be the block's own, and give the same result again.
std::optional<Stretch> Nest::overlapping_tail(const Level& level) {
  const auto is_total = [](const Store& store) { return store.across.has_value(); };
  const bool can_repeat = !kernel_.scatters() && !kernel_.updates_in_place() &&
                          std::ranges::none_of(kernel_.stores, is_total) &&
                          !(level.reduced && kernel_.scans());
  if (!can_repeat || level.may_change || threads > 1 || cluster > 1) return std::nullopt;
  const Range turns{level.extent / level.step() * level.unroll, ceil_div(level.extent, level.width) - 1};
  const bool is_one_step = level.unroll > 1 && turns == Range{0, level.unroll - 1};
  if (!is_one_step && level.extent - (level.grid() - 1) * level.tile() < level.step()) return std::nullopt;
  Stretch tail = is_one_step ? stretch(level, level.unroll, level.width, {0, 0}, false)
                             : stretch(level, 1, level.width, turns, false);
  tail.repeats_before = is_one_step ? turns.hi * level.width : turns.lo * level.width;
  tail.overlap = round_up(level.extent, level.width) - level.extent;
  return tail;
}

// Vector v starts v widths after the aligned address that is at or before the row's start. Those that are
// whole wherever the row starts come first. The last few and then vector 0 are masked, and go to one block.
std::vector<Stretch> Nest::aligned_stretches(const Level& level) {
  const std::int64_t whole = level.extent / level.width - 1;
  const std::int64_t vectors = ceil_div(level.extent + level.width - 1, level.width);
  ensure(whole > 0 && level.unroll == 1, "a realigned row is too short, or unrolled");
  Stretch ends{&level, 1, level.width, true, vectors - whole, {whole, vectors - 1}};
  ends.begin = builder_.integer(DType::int64, whole);
  ends.end = indices_.emit(vectors - level.block * vectors, DType::int64);
  return {stretch(level, 1, level.width, {0, whole - 1}, false), ends};
}

// The turns among `wanted` that fall to this block.
Stretch Nest::stretch(const Level& level, int unroll, int width, Range wanted, bool masked) {
  const std::int64_t per_block = level.serial * (level.unroll * level.width / (unroll * width));
  const std::int64_t all_turns =
      ceil_div(level.extent, std::int64_t{level.cluster} * unroll * level.threads * width);
  const bool whole = wanted == Range{0, all_turns - 1};
  Stretch result{&level,
                 unroll,
                 width,
                 masked,
                 level.may_change && !masked ? per_block : std::min(per_block, wanted.hi - wanted.lo + 1),
                 {0, std::max<std::int64_t>(wanted.hi, 1)}};
  if (per_block == 1 && whole) {
    result.only_turn = level.block;
    return result;
  }
  if (wanted.size() == 1 && level.block.is_constant() && !level.may_change && threads == 1) {
    result.only_turn = wanted.lo;
    return result;
  }

  const DType dtype = indices_.dtype_for({0, 2 * (all_turns + per_block)});
  result.begin = builder_.integer(dtype, wanted.lo);
  result.end = builder_.integer(dtype, wanted.hi + 1);
  if (!level.block.is_constant()) {
    const Expr first = indices_.emit(level.block * per_block, dtype);
    result.begin = apply(Op::max, first, result.begin);
    result.end = apply(Op::min, first + first.integer(per_block), result.end);
  }
  return result;
}

Nest::Points Nest::points_of(const Stretch& stretch, const Index& turn, const Points& outer) {
  const Level& level = *stretch.level;
  if (level.has_lanes && level.threads == 1 && schedule_.row_start)
    return aligned_points(stretch, turn, outer);
  if (level.reduced && schedule_.row_start) return realigned_points(stretch, turn, outer);
  const int copies = level.has_lanes ? 1 : stretch.width;
  const bool has_lanes = level.has_lanes && stretch.width > 1;
  const bool packs = copies > 1 && level.axes.size() == 1 && (!stretch.masked || level.extent % copies == 0);
  Variables axes = 0;
  for (const int axis : level.axes) axes |= bit(axis);

  Points points;
  for (const Point& base : outer) {
    const std::size_t first = points.size();
    for (int unrolled = 0; unrolled < stretch.unroll; ++unrolled) {
      for (int copy = 0; copy < copies; ++copy) {
        const Index group =
            ((turn * level.cluster + level.rank) * stretch.unroll + unrolled) * level.threads + level.thread;
        const Index in_group = has_lanes ? indices_.lane() : Index(copy);
        const Index position = indices_.pool.recombine(group * stretch.width + in_group);
        const Range range = indices_.pool.range(position);
        if (turn.is_constant() && stretch.overlap == 0 && range.lo >= level.extent) continue;

        Point& point = points.emplace_back(base);
        const std::int64_t overlap = unrolled + 1 == stretch.unroll ? stretch.overlap : 0;
        place(point, level, position - overlap);
        if (schedule_.staged)
          point.positions.push_back(
              {turn * level.step(),
               (group - turn * level.unroll * level.threads) * stretch.width + in_group});
        if (stretch.masked && !(turn.is_constant() && range.hi < level.extent))
          point.masks.push_back({axes, indices_.nonnegative(level.extent - 1 - position)});
        if (level.reduced && overlap > 0) {
          const Expr is_new = indices_.nonnegative(position - overlap - stretch.repeats_before);
          point.is_new = base.is_new ? *base.is_new & is_new : is_new;
        }
        point.has_lanes |= has_lanes;
        if (packs) std::tie(point.pack_axis, point.pack) = std::pair(level.axes[0], Pack{copy, copies});
        point.unrolled = unrolled;
        if (level.reduced) {
          point.place = base.place * round_up(level.extent, level.step()) + position;
        } else {
          point.column = position - level.block * level.tile();
        }
      }
    }
    // Copies past the end were left out, and rows are numbered without gaps.
    const std::span own = std::span(points).subspan(first);
    for (int k = 0; k < std::ssize(own) && !level.reduced; ++k)
      own[k].row = base.row * static_cast<int>(own.size()) + k;
  }
  return points;
}

// As below, but for one thread.
Nest::Points Nest::aligned_points(const Stretch& stretch, const Index& turn, const Points& outer) {
  const Level& level = *stretch.level;
  const int axis = level.axes.front(), width = level.width;
  IndexPool& pool = indices_.pool;
  const Index vector = stretch.masked ? pool.mod(turn + 1, stretch.turns.hi + 1) : turn + 1;
  Points points = outer;
  for (Point& point : points) {
    const Index start = Substitution(kernel_.indices, pool, point.coordinates)(*schedule_.row_start);
    const Index place = vector * width + indices_.lane(), position = place - pool.mod(start, width);
    point.coordinates[axis] = pool.div(start, width) * width - start + place;
    point.has_lanes = true;
    point.place = place;
    if (!stretch.masked) continue;
    for (const Index& room : {position, level.extent - 1 - position})
      point.masks.push_back({bit(axis), indices_.nonnegative(room)});
  }
  return points;
}

// Positions are written with divisions, so that the row's start cancels and leaves an address that is seen to
// be aligned. Masks are written with remainders, whose ranges are tight.
Nest::Points Nest::realigned_points(const Stretch& stretch, const Index& turn, const Points& outer) {
  const Level& level = *stretch.level;
  const int axis = level.axes.front(), width = level.width;
  IndexPool& pool = indices_.pool;
  Points points;
  for (const Point& base : outer) {
    const auto add = [&](int unrolled, const Index& position, const Index& room) {
      Point& point = points.emplace_back(base);
      point.coordinates[axis] = position;
      point.has_lanes = !stretch.is_head && !stretch.is_tail;
      point.unrolled = unrolled;
      if (pool.range(room).lo < 0) point.masks.push_back({bit(axis), indices_.nonnegative(room)});
    };
    const Index start = Substitution(kernel_.indices, pool, base.coordinates)(*schedule_.row_start);
    const Index head = width - 1 - pool.mod(start + (width - 1), width);
    for (int unrolled = 0; unrolled < stretch.unroll; ++unrolled) {
      const Index group =
          ((turn * level.cluster + level.rank) * stretch.unroll + unrolled) * level.threads + level.thread;
      if (stretch.is_head) add(0, group, head - 1 - group);
      if (stretch.is_tail) {
        add(0, pool.div(start + level.extent, width) * width - start + group,
            pool.mod(start + level.extent, width) - 1 - group);
      } else if (!stretch.is_head) {
        add(unrolled, (pool.div(start + (width - 1), width) + group) * width - start + indices_.lane(),
            level.extent - head - (group + 1) * width);
      }
    }
  }
  return points;
}

Nest::Carried Nest::run(const Stretch& stretch, const Points& outer, Carried carried, const Body& body) {
  if (stretch.only_turn) return body(points_of(stretch, *stretch.only_turn, outer), std::move(carried));
  return builder_.loop(stretch.begin, stretch.end, carried, [&](Expr counter, Carried values) {
    return body(points_of(stretch, indices_.variable(counter, stretch.turns), outer), std::move(values));
  });
}

Nest::Carried Nest::run(std::span<const Level> levels, const Points& outer, Carried carried,
                        const Body& body) {
  if (levels.empty()) return body(outer, std::move(carried));
  for (const Stretch& part : stretches(levels.front()))
    carried = run(part, outer, std::move(carried), [&](const Points& points, Carried values) {
      return run(levels.subspan(1), points, std::move(values), body);
    });
  return carried;
}

void Nest::for_each(std::span<const Level> levels, const Points& outer,
                    const std::function<void(const Points&)>& body) {
  run(levels, outer, {}, [&](const Points& points, const Carried&) {
    body(points);
    return Carried{};
  });
}

}  // namespace sinter::ir
