// Walks a schedule's dimensions: opens their loops, and says which points each turn covers.
#pragma once

#include "ir/kernel.hpp"
#include "ir/lower/builder.hpp"
#include "ir/lower/indices.hpp"
#include "ir/lower/memory.hpp"
#include "ir/region.hpp"
#include "ir/schedule.hpp"

#include <functional>
#include <optional>
#include <vector>

namespace sinter::ir {

// One copy of the code: a point of the kernel for each lane.
struct Point {
  struct Mask {
    Variables axes;
    Expr inside;
  };

  // Where the block's turn starts in a dimension, and how much further this point is.
  struct Position {
    Index first;
    Index within;
  };

  std::vector<Index> coordinates;
  std::vector<Position> positions = {};  // for a staged schedule
  SmallVector<Mask, 2> masks = {};
  // Where steps overlap along the reduced axes: whether no earlier one had this point.
  std::optional<Expr> is_new = {};
  bool has_lanes = false;
  int pack_axis = -1;
  Pack pack = {};

  int row = 0;        // which copy of the parallel point this is
  Index column = {};  // its position in its block's tile of the last parallel dimension
  int unrolled = 0;   // which unrolled copy, in the innermost dimension so far
  Index place = {};   // its position in its row, if all reduced dimensions are padded to whole steps
};

// A dimension, and where this thread is in it.
struct Level : Dimension {
  bool reduced = false;
  bool has_lanes = false;

  Index block = {};
  Index rank = {};
  Index thread = {};
  int thread_stride = 1;
};

// Turns of a dimension that run the same code.
struct Stretch {
  const Level* level;
  int unroll;
  int width;
  bool masked;
  std::int64_t most_turns;
  Range turns;
  // A loop from begin to end, or just the one turn.
  std::optional<Index> only_turn = {};
  Expr begin = {};
  Expr end = {};
  // Whether it is the elements before or after the vectors of a realigned row.
  bool is_head = false;
  bool is_tail = false;
  // How far the last unrolled copy is moved back, so as to end with the dimension, and where new points
  // start.
  std::int64_t overlap = 0;
  std::int64_t repeats_before = 0;
};

class Nest {
 public:
  using Points = std::vector<Point>;
  using Carried = LoopBuilder::Carried;
  using Body = std::function<Carried(const Points&, Carried)>;

  Nest(const Kernel& kernel, const Schedule& schedule, LoopBuilder& builder, LoopIndices& indices);

  Point origin() const;
  // Parallel ones first.
  const Level& level(std::size_t number) const {
    return number < parallel.size() ? parallel[number] : reduced[number - parallel.size()];
  }
  void place(Point& point, const Level& level, const Index& position);
  // With no loop.
  bool takes_row_at_once();
  std::vector<Stretch> stretches(const Level& level);
  // Runs the body over each of the outer points combined with each point of the stretch.
  Carried run(const Stretch& stretch, const Points& outer, Carried carried, const Body& body);
  Carried run(std::span<const Level> levels, const Points& outer, Carried carried, const Body& body);

  void for_each(std::span<const Level> levels, const Points& outer,
                const std::function<void(const Points&)>& body);

  std::vector<Level> parallel;
  std::vector<Level> reduced;
  int threads = 1;
  int cluster = 1;
  Index thread;

 private:
  void assign_threads();
  void assign_blocks();
  Stretch stretch(const Level& level, int unroll, int width, Range wanted, bool masked);
  std::vector<Stretch> full_stretches(const Level& level, std::int64_t steps, bool masked);
  std::optional<Stretch> overlapping_tail(const Level& level);
  std::vector<Stretch> aligned_stretches(const Level& level);
  std::vector<Stretch> realigned_stretches(const Level& level);
  Points aligned_points(const Stretch& stretch, const Index& turn, const Points& outer);
  Points points_of(const Stretch& stretch, const Index& turn, const Points& outer);
  Points realigned_points(const Stretch& stretch, const Index& turn, const Points& outer);

  const Kernel& kernel_;
  const Schedule& schedule_;
  LoopBuilder& builder_;
  LoopIndices& indices_;
  Index chunk_;
};

}  // namespace sinter::ir
