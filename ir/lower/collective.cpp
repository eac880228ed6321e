#include "ir/lower/collective.hpp"

#include "ir/lower/absorb.hpp"
#include "ir/lower/team.hpp"

namespace sinter::ir {
namespace {

void across_lanes(LoopBuilder& builder, Partial& partial) {
  auto& [combiner, state] = partial;
  for (int half = builder.lanes(state[0]) / 2; half > 0; half /= 2) {
    const auto from = [&](int first) {
      return each_part(partial.state, [&](Expr part) { return builder.lanes_of(part, first, half); });
    };
    const State low = from(0);
    state = accumulate(combiner, low, from(half));
  }
}

void across_warp(Team& team, Expr thread, Partial& partial) {
  auto& [combiner, state] = partial;
  const std::int64_t stride = team.row.thread_stride;
  for (int distance = team.in_warp / 2; distance > 0; distance /= 2)
    state =
        accumulate(combiner, state,
                   team.from_thread(state, apply(Op::bit_xor, thread, thread.integer(distance * stride))));
  // The two sides of this formula round differently.
  if (combiner == Combiner::moments && team.warps == 1)
    state = team.from_thread(state, thread & thread.integer(~((team.in_warp - 1) * stride)));
}

// Each thread combines `count` published states.
template <class Fetch>
void combine_published(LoopBuilder& builder, std::span<Partial> partials, std::span<const Team::Board> boards,
                       int count, Fetch fetch) {
  auto board = boards.begin();
  for (auto& [combiner, state] : partials) {
    Batch states{{}, builder.boolean(true)};
    for (int i = 0; i < count; ++i) states.elements.push_back(fetch(*board, i, state));
    state = combine_all(combiner, states);
    ++board;
  }
}

void across_block(Workbench& bench, Team& team, std::span<Partial> partials) {
  IndexPool& pool = bench.indices.pool;
  const auto boards = team.publish(partials, pool.mod(team.row.thread, team.in_warp),
                                   pool.div(team.row.thread, team.in_warp), team.warps, Code::barrier);
  combine_published(
      bench.builder, partials, boards, team.warps,
      [&](const Team::Board& board, int warp, const State& like) { return team.fetch(board, warp, like); });
  team.release(Code::barrier);
}

void across_cluster(LoopBuilder& builder, Team& team, std::span<Partial> partials) {
  const auto boards = team.publish(partials, team.row.thread, 0, 1, Code::cluster_barrier);
  combine_published(builder, partials, boards, team.row.cluster,
                    [&](const Team::Board& board, int rank, const State& like) {
                      return team.fetch(board, 0, like, rank);
                    });
  team.release(Code::cluster_barrier);
}

}  // namespace

void combine_across_row(Workbench& bench, std::span<Partial> partials) {
  if (partials.empty()) return;
  Team team(bench);
  for (Partial& partial : partials) {
    if (team.row.has_lanes) across_lanes(bench.builder, partial);
    if (team.in_warp > 1) across_warp(team, bench.indices.emit(bench.nest.thread, DType::int32), partial);
  }
  if (team.warps > 1) across_block(bench, team, partials);
  if (team.row.cluster > 1) across_cluster(bench.builder, team, partials);
}

}  // namespace sinter::ir
