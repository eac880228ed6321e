#include "ir/lower/collective.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

constexpr int shared_alignment = 16;

template <class Change>
State each_part(State state, Change change) {
  for (Expr& part : state) part = change(part);
  return state;
}

class Collective {
 public:
  Collective(std::span<Partial> partials, const Nest& nest, LoopBuilder& builder, LoopIndices& indices,
             Memory& memory)
      : partials_(partials),
        nest_(nest),
        row_(nest.reduced.back()),
        builder_(builder),
        indices_(indices),
        memory_(memory),
        in_warp_(std::min(row_.threads, std::max(1, warp_size / row_.thread_stride))) {}

  void run() {
    if (row_.has_lanes) across_lanes();
    if (in_warp_ > 1) across_warp();
    if (row_.threads > in_warp_) across_block();
    if (row_.cluster > 1) across_cluster();
  }

 private:
  void across_lanes() {
    for (auto& [combiner, state] : partials_) {
      for (int half = builder_.lanes(state[0]) / 2; half > 0; half /= 2) {
        const auto from = [&](int first) {
          return [=, this](Expr part) { return builder_.lanes_of(part, first, half); };
        };
        state = accumulate(combiner, each_part(state, from(0)), each_part(state, from(half)));
      }
    }
  }

  State from_thread(const State& state, Expr thread) {
    return each_part(state, [&](Expr part) {
      std::vector<Expr> lanes(builder_.lanes(part));
      for (int lane = 0; lane < std::ssize(lanes); ++lane)
        lanes[lane] = builder_.effect({.code = Code::exchange,
                                       .type = {part.dtype()},
                                       .operands = {builder_.lanes_of(part, lane, 1).id, thread.id}});
      return builder_.concat(std::move(lanes));
    });
  }

  void across_warp() {
    const Expr thread = indices_.emit(nest_.thread, DType::int32);
    for (auto& [combiner, state] : partials_) {
      for (int distance = in_warp_ / 2; distance > 0; distance /= 2)
        state = accumulate(
            combiner, state,
            from_thread(state, apply(Op::bit_xor, thread, thread.integer(distance * row_.thread_stride))));
      // The two sides of this formula round differently.
      if (combiner == Combiner::moments && row_.threads == in_warp_)
        state = from_thread(state, thread & thread.integer(~((in_warp_ - 1) * row_.thread_stride)));
    }
  }

  // Which of the block's rows, or strips of rows, this thread works on.
  Index row_in_block() {
    return row_.has_lanes ? indices_.pool.div(nest_.thread, row_.threads)
                          : indices_.pool.mod(nest_.thread, row_.thread_stride);
  }

  Site slot(int buffer, const Index& number, Expr like, Expr mask) {
    const int lanes = builder_.lanes(like);
    const Index position = number * (nest_.threads / row_.threads) + row_in_block();
    return {buffer, position * lanes + (lanes > 1 ? indices_.lane() : 0), mask};
  }

  // The threads where `writer` is zero put their states in shared memory. After the barrier each thread
  // combines `count` of them, which `fetch` loads.
  template <class Fetch>
  void through_shared_memory(const Index& writer, const Index& own_slot, int slots, Code barrier, int count,
                             Fetch fetch) {
    std::vector<int> buffers;
    for (const Partial& partial : partials_) {
      for (const Expr part : partial.state) {
        const int elements = slots * (nest_.threads / row_.threads) * builder_.lanes(part);
        buffers.push_back(
            memory_.add_buffer({Space::shared, part.dtype(), elements, true}, shared_alignment));
        memory_.store(slot(buffers.back(), own_slot, part, indices_.nonnegative(writer * -1)), part);
      }
    }
    builder_.effect({.code = barrier});
    const int* first_buffer = buffers.data();
    for (auto& [combiner, state] : partials_) {
      for (int i = 0; i < count; ++i) {
        const int* buffer = first_buffer;
        const State next = each_part(state, [&](Expr part) { return fetch(*buffer++, i, part); });
        state = i == 0 ? next : accumulate(combiner, state, next);
      }
      first_buffer += state.size();
    }
    // The next turn of a loop writes the same slots.
    if (builder_.in_loop()) builder_.effect({.code = barrier});
  }

  void across_block() {
    const int warps = row_.threads / in_warp_;
    through_shared_memory(indices_.pool.mod(row_.thread, in_warp_), indices_.pool.div(row_.thread, in_warp_),
                          warps, Code::barrier, warps, [&](int buffer, int warp, Expr like) {
                            return memory_.load(slot(buffer, warp, like, builder_.boolean(true)));
                          });
  }

  void across_cluster() {
    through_shared_memory(
        row_.thread, 0, 1, Code::cluster_barrier, row_.cluster, [&](int buffer, int rank, Expr like) {
          return memory_.load_from_peer(slot(buffer, 0, like, builder_.boolean(true)), rank);
        });
  }

  std::span<Partial> partials_;
  const Nest& nest_;
  const Level& row_;
  LoopBuilder& builder_;
  LoopIndices& indices_;
  Memory& memory_;
  int in_warp_;  // how many of a row's threads share a warp
};

}  // namespace

void combine_across_row(std::span<Partial> partials, const Nest& nest, LoopBuilder& builder,
                        LoopIndices& indices, Memory& memory) {
  if (!partials.empty()) Collective(partials, nest, builder, indices, memory).run();
}

}  // namespace sinter::ir
