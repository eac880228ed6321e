// Rows that start at any alignment, and are still moved in aligned vectors. One thread masks the vectors at
// the two ends. Several threads take those elements one each. Each row has a shift of its own, so packed rows
// are neighbours no more.
#include "ir/lower/nest.hpp"

namespace sinter::ir {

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
    point.pack_axis = -1;
    point.place = place;
    if (!stretch.masked) continue;
    for (const Index& room : {position, level.extent - 1 - position})
      point.masks.push_back({bit(axis), indices_.nonnegative(room)});
  }
  return points;
}

std::vector<Stretch> Nest::realigned_stretches(const Level& level) {
  ensure(level.threads >= level.width, "a realigned row has too few threads for its ends");
  const Stretch vectors =
      stretch(level, level.unroll, level.width, {0, ceil_div(level.extent, level.step()) - 1}, true);
  const auto ends = [&](bool head, bool tail) {
    return Stretch{&level, 1, 1, true, 1, {}, level.block, {}, {}, head, tail};
  };
  // Unless the order matters, both ends are loaded along with the first vectors.
  if (kernel_.scans()) return {ends(true, false), vectors, ends(false, true)};
  return {ends(true, true), vectors};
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
      point.pack_axis = -1;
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

}  // namespace sinter::ir
