#include "ir/lower/nest.hpp"

#include <algorithm>
#include <ranges>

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
  if (schedule_.columns_outside) std::ranges::rotate(order, order.end() - 1);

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
