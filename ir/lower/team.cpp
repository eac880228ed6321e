#include "ir/lower/team.hpp"

#include <algorithm>

namespace sinter::ir {

Team::Team(Workbench& bench)
    : row(bench.nest.reduced.back()),
      in_warp(std::min(row.threads, std::max(1, warp_size / row.thread_stride))),
      warps(row.threads / in_warp),
      bench_(bench) {}

State Team::from_thread(const State& state, Expr thread) {
  LoopBuilder& builder = bench_.builder;
  return each_part(state, [&](Expr part) {
    std::vector<Expr> lanes(builder.lanes(part));
    for (int lane = 0; lane < std::ssize(lanes); ++lane)
      lanes[lane] = builder.effect({.code = Code::exchange,
                                    .type = {part.dtype()},
                                    .operands = {builder.lanes_of(part, lane, 1).id, thread.id}});
    return builder.concat(std::move(lanes));
  });
}

Site Team::site(int buffer, const Index& slot, Expr like, Expr mask) {
  const Nest& nest = bench_.nest;
  IndexPool& pool = bench_.indices.pool;
  const Index team =
      row.has_lanes ? pool.div(nest.thread, row.threads) : pool.mod(nest.thread, row.thread_stride);
  const int lanes = bench_.builder.lanes(like);
  return {buffer,
          (slot * (nest.threads / row.threads) + team) * lanes + (lanes > 1 ? bench_.indices.lane() : 0),
          mask};
}

std::vector<Team::Board> Team::publish(std::span<const Partial> partials, const Index& writer,
                                       const Index& own_slot, int slots, Code barrier) {
  constexpr int alignment = 16;
  std::vector<Board> boards;
  for (const Partial& partial : partials) {
    Board& board = boards.emplace_back();
    for (const Expr part : partial.state) {
      const int elements = slots * (bench_.nest.threads / row.threads) * bench_.builder.lanes(part);
      board.push_back(bench_.memory.add_buffer({Space::shared, part.dtype(), elements, true}, alignment));
      bench_.memory.store(site(board.back(), own_slot, part, bench_.indices.nonnegative(writer * -1)), part);
    }
  }
  bench_.builder.effect({.code = barrier});
  return boards;
}

State Team::fetch(const Board& board, int slot, const State& like, std::optional<int> rank) {
  const int* buffer = board.begin();
  return each_part(like, [&](Expr part) {
    const Site place = site(*buffer++, slot, part, bench_.builder.boolean(true));
    return rank ? bench_.memory.load_from_peer(place, *rank) : bench_.memory.load(place);
  });
}

void Team::release(Code barrier) {
  if (bench_.builder.in_loop()) bench_.builder.effect({.code = barrier});
}

}  // namespace sinter::ir
