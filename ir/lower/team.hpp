// The threads that share a row, and how they pass states to one another.
#pragma once

#include "ir/lower/partial.hpp"
#include "ir/lower/workbench.hpp"

#include <span>

namespace sinter::ir {

class Team {
 public:
  explicit Team(Workbench& bench);

  // As the thread of this warp with that number has it.
  State from_thread(const State& state, Expr thread);

  // A shared buffer for each part of a state.
  using Board = SmallVector<int, 3>;
  // The threads where `writer` is zero put their states in their slot. The barrier follows.
  std::vector<Board> publish(std::span<const Partial> partials, const Index& writer, const Index& own_slot,
                             int slots, Code barrier);
  // From this block, or the one of that rank in its cluster.
  State fetch(const Board& board, int slot, const State& like, std::optional<int> rank = {});
  // After the last fetch, since the next turn of a loop writes the same slots.
  void release(Code barrier);

  const Level& row;
  const int in_warp;  // how many of the team share a warp
  const int warps;

 private:
  Site site(int buffer, const Index& slot, Expr like, Expr mask);

  Workbench& bench_;
};

}  // namespace sinter::ir
