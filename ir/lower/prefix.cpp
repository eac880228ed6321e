#include "ir/lower/prefix.hpp"

#include "ir/lower/team.hpp"

namespace sinter::ir {
namespace {

class Scanner {
 public:
  Scanner(Workbench& bench, Combiner combiner, const State& empty)
      : bench_(bench), builder_(bench.builder), team_(bench), combiner_(combiner), empty_(empty) {}

  void run(std::span<const Point> points, std::span<State> elements, std::span<Partial* const> carries) {
    for (std::size_t i = 0; i < points.size(); ++i) {
      State& element = elements[i];
      if (team_.row.has_lanes && points[i].has_lanes) {
        element = across_lanes(element);
        runs_.push_back({points[i].row, i, i + 1, last_lane(element)});
      } else if (i > 0 && are_neighbours(points[i - 1], points[i])) {
        runs_.back().total = element = accumulate(combiner_, elements[i - 1], element);
        ++runs_.back().end;
      } else {
        runs_.push_back({points[i].row, i, i + 1, element});
      }
    }
    if (team_.in_warp > 1) across_warp();
    if (team_.warps > 1) across_block();
    const std::vector<State> after_turn =
        team_.row.cluster > 1 ? across_cluster(carries) : std::vector<State>{};

    for (const Run& run : runs_) {
      State& carry = carries[run.row]->state;
      State before = cast_like(carry, run.total);
      if (run.before) before = accumulate(combiner_, before, *run.before);
      for (State& element : elements.subspan(run.begin, run.end - run.begin))
        element = accumulate(combiner_, before, element);
      carry = accumulate(combiner_, carry, cast_like(run.total, carry));
    }
    for (std::size_t row = 0; row < after_turn.size(); ++row) carries[row]->state = after_turn[row];
  }

 private:
  // Neighbours in one thread, and the runs that the team's other threads have beside them.
  struct Run {
    int row;
    std::size_t begin, end;
    State total;                       // of the threads so far combined
    std::optional<State> before = {};  // the part of that in lower threads
  };

  bool are_neighbours(const Point& a, const Point& b) const {
    return a.row == b.row && (team_.row.threads == 1 || a.unrolled == b.unrolled);
  }

  // The upper half of each block of lanes takes in the last of its lower half. Once blocks are larger than a
  // register, half of the registers have nothing to do.
  State across_lanes(State state) {
    const int lanes = bench_.schedule.lanes();
    state = each_part(state, [&](Expr part) { return builder_.splat(part, lanes); });
    for (int half = 1; half < lanes; half *= 2) {
      std::vector<int> lower(lanes), either(lanes);
      for (int lane = 0; lane < lanes; ++lane) {
        lower[lane] = lane / (2 * half) * 2 * half + half - 1;
        either[lane] = (lane & half) != 0 ? lanes + lane : lane;
      }
      const State combined = accumulate(
          combiner_, each_part(state, [&](Expr part) { return builder_.shuffle(part, {}, lower); }), state);
      for (std::size_t k = 0; k < state.size(); ++k)
        state[k] = builder_.shuffle(state[k], combined[k], either);
    }
    return state;
  }

  State last_lane(const State& state) {
    return each_part(state, [&](Expr part) { return builder_.lanes_of(part, builder_.lanes(part) - 1, 1); });
  }

  void across_warp() {
    LoopIndices& indices = bench_.indices;
    const Index place = indices.pool.mod(team_.row.thread, team_.in_warp);
    const auto from = [&](const State& state, const Index& distance) {
      return team_.from_thread(
          state, indices.emit(bench_.nest.thread + distance * team_.row.thread_stride, DType::int32));
    };
    for (Run& run : runs_) {
      State through = run.total;
      for (int distance = 1; distance < team_.in_warp; distance *= 2)
        through = select(indices.nonnegative(place - distance),
                         accumulate(combiner_, from(through, -distance), through), through);
      run.before = select(indices.nonnegative(place - 1), from(through, -1), empty_);
      // Across a block, only the warp's last thread has to know.
      run.total = team_.warps > 1 ? through : from(through, team_.in_warp - 1 - place);
    }
  }

  void across_block() {
    IndexPool& pool = bench_.indices.pool;
    const Index warp = pool.div(team_.row.thread, team_.in_warp);
    Partials totals;
    for (const Run& run : runs_) totals.push_back({combiner_, run.total});
    const auto boards = team_.publish(totals, team_.in_warp - 1 - pool.mod(team_.row.thread, team_.in_warp),
                                      warp, team_.warps, Code::barrier);
    auto board = boards.begin();
    for (Run& run : runs_) {
      State before = empty_;
      // Combining may give lanes to a part that was published without them.
      const State published = run.total;
      run.total = team_.fetch(*board, 0, published);
      for (int other = 1; other < team_.warps; ++other) {
        before = select(bench_.indices.nonnegative(warp - other), run.total, before);
        run.total = accumulate(combiner_, run.total, team_.fetch(*board, other, published));
      }
      run.before = run.before ? accumulate(combiner_, before, *run.before) : before;
      ++board;
    }
    team_.release(Code::barrier);
  }

  // Moves each carry on to where this block starts, and gives what it is past the last block.
  std::vector<State> across_cluster(std::span<Partial* const> carries) {
    Partials own(carries.size(), {combiner_, empty_});
    for (const Run& run : runs_) own[run.row].state = accumulate(combiner_, own[run.row].state, run.total);
    const auto boards = team_.publish(own, team_.row.thread, 0, 1, Code::cluster_barrier);
    std::vector<State> ends;
    for (std::size_t row = 0; row < carries.size(); ++row) {
      State& carry = carries[row]->state;
      State through = carry;
      for (int rank = 0; rank < team_.row.cluster; ++rank) {
        through = accumulate(combiner_, through,
                             cast_like(team_.fetch(boards[row], 0, own[row].state, rank), carry));
        carry = select(bench_.indices.nonnegative(team_.row.rank - rank - 1), through, carry);
      }
      ends.push_back(through);
    }
    team_.release(Code::cluster_barrier);
    return ends;
  }

  Workbench& bench_;
  LoopBuilder& builder_;
  Team team_;
  Combiner combiner_;
  const State& empty_;
  std::vector<Run> runs_;
};

}  // namespace

void scan_turn(Workbench& bench, const State& empty, std::span<const Point> points, std::span<State> elements,
               std::span<Partial* const> carries) {
  Scanner(bench, carries.front()->combiner, empty).run(points, elements, carries);
}

}  // namespace sinter::ir
