// A block's tile of short rows is often one run of memory, though no thread's share of it is a whole vector.
// Such a run passes through shared memory, to and from which it moves in aligned vectors.
#pragma once

#include "ir/lower/evaluate.hpp"
#include "ir/run.hpp"

namespace sinter::ir {

class Staging {
 public:
  explicit Staging(Workbench& bench);

  // Before and after the work on these rows, which are a turn of the parallel dimensions.
  void fetch(const Nest::Points& rows);
  void flush(const Nest::Points& rows);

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
  };
  // A vector or an element to copy, by its place in the tile.
  struct Piece {
    Index place;
    Expr exists;
    int lanes;
  };

  void add(int buffer, const Index& index, bool is_store);
  void locate(Tile& tile, const Point& row);
  std::vector<Piece> pieces(const Tile& tile, const Point& row);

  Workbench& bench_;
  std::vector<Tile> tiles_;
};

}  // namespace sinter::ir
