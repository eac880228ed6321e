// A block's tile is often one run of memory, though no thread's share of it is a whole vector. Such a run
// passes through shared memory, to and from which it moves in aligned vectors. So does the side of a
// transpose that threads would reach far apart, element by element.
#pragma once

#include "ir/lower/evaluate.hpp"
#include "ir/run.hpp"

namespace sinter::ir {

class Staging {
 public:
  explicit Staging(Workbench& bench);

  // Before and after a turn's work, given one of its points. A turn is of the parallel dimensions if the
  // schedule takes whole rows, and otherwise of all; at the other level these do nothing.
  void fetch(const Point& point);
  void flush(const Point& point);

  // Where an access of that work goes. The index is the kernel's own, not a copy.
  Site site(Frame& frame, int buffer, const Index& index) const;

 private:
  struct Tile {
    int buffer;
    const Index* index;
    bool is_store;
    Run run;
    int lanes;
    int shared = -1;
    // Where the aligned vector with the run's first element starts, and that element's place in it.
    Index base = {};
    Index skew = {};
    // After each period comes a gap, which keeps neighbouring threads to different banks.
    std::int64_t period = 1;
    std::int64_t gap = 0;
  };
  // A vector or an element to copy.
  struct Piece {
    Index global;
    Index shared;
    Expr exists;
    int lanes;
  };

  void add(int buffer, const Index& index, bool is_store);
  bool is_turn(const Point& point) const;
  void locate(Tile& tile, const Point& point);
  void make_room(Tile& tile);
  Index with_gaps(const Tile& tile, const Index& place) const;
  Index count_along(std::size_t dimension, const Point& point);
  std::vector<Piece> pieces(const Tile& tile, const Point& point);
  std::vector<Piece> stacked_pieces(const Tile& tile, const Point& point);

  Workbench& bench_;
  std::vector<Tile> tiles_;
};

}  // namespace sinter::ir
