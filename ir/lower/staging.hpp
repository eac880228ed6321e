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

  // Before and after the work of a turn of the parallel dimensions, given one of its rows.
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
    int shared;
    // Where the aligned vector with the run's first element starts, and that element's place in it.
    Index base = {};
    Index skew = {};
  };
  // A vector or an element to copy.
  struct Piece {
    Index global;
    Index shared;
    Expr exists;
    int lanes;
  };

  void add(int buffer, const Index& index, bool is_store);

  void locate(Tile& tile, const Point& point);

  Index with_gaps(const Tile& tile, const Index& place) const;
  Index count_along(std::size_t dimension, const Point& point);
  std::vector<Piece> pieces(const Tile& tile, const Point& point);
  std::vector<Piece> stacked_pieces(const Tile& tile, const Point& point);

  Workbench& bench_;
  std::vector<Tile> tiles_;
};

}  // namespace sinter::ir
