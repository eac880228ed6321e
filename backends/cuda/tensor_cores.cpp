#include "backends/cuda/tensor_cores.hpp"

#include "ir/dtype.hpp"
#include "ir/float8.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

namespace sinter::cuda {
namespace {

using ir::MatrixProduct;

// A stage holds 128 bytes of each row and column, swizzled. A factor that lies the other way comes in squares
// of 64.
constexpr std::string_view pipeline = R"(
struct alignas(128) TensorMap {
  u64 opaque[16];
};

struct Tiles {
  TensorMap left, right;
  u32 count, down, across, strip;

  // Each matrix is gone through in strips of columns.
  u32 at(u32 turn) const {
    if (strip >= across) return turn;
    const u32 within = turn % (down * across), first = within / (down * strip) * strip;
    const u32 width = min(strip, across - first), place = within - first * down;
    return turn - within + place / width * across + first + place % width;
  }
};

constexpr int left_bytes = 128 * rows, both_bytes = 128 * (rows + columns);
extern __shared__ __align__(1024) f32 arena[];

inline f32* tile_sums() { return arena + (relays ? stages : 1) * both_bytes / 4; }
inline u32 stage_at(int stage) { return __cvta_generic_to_shared(arena) + stage * both_bytes; }
inline u32 filled(int stage) { return stage_at(0) + arena_bytes + 16 * stage; }
inline u32 emptied(int stage) { return filled(stage) + 8; }

constexpr int first_multiplier = relays ? finishers : 0, fetcher = first_multiplier + multipliers;
constexpr int sums_are_read = 1, sums_are_written = 2;

// Both sides wait, though bar.arrive would do for one of them, since racecheck takes that for no barrier.
inline void await(int event) { asm volatile("bar.sync %0, %1;" :: "r"(event), "n"(fetcher) : "memory"); }

template <int side, bool along_depth>
inline void fetch(u32 to, u32 barrier, const TensorMap& map, int depth, int first, int b0, int b1, int b2) {
#pragma unroll
  for (int k = 0; k < side; k += along_depth ? side : 64)
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];"
                 :: "r"(to + 128 * k), "l"(&map), "r"(along_depth ? depth : first + k),
                    "r"(along_depth ? first : depth), "r"(b0), "r"(b1), "r"(b2), "r"(barrier) : "memory");
}

// Its start counts 16 bytes. Sums of uniform values keep it in the registers that the instruction reads.
template <bool along_depth>
inline u64 describe(u32 start, int quarter) {
  const u32 low = start + quarter * (along_depth ? 32 : 2048) / 16 + ((along_depth ? 1 : 8192 / 16) << 16);
  return low | u64(1024 / 16) << 32 | 1ull << 62;
}

inline bool is_elected() {
  u32 one;
  asm volatile("{ .reg .pred p; elect.sync _|p, ~0; selp.u32 %0, 1, 0, p; }" : "=r"(one));
  return one;
}

// The compiler must not move a use of the sums across the instructions that wait for them.
inline void pin(f32 (&sums)[slabs][columns / 2]) {
#pragma unroll
  for (int k = 0; k < slabs * columns / 2; ++k) asm volatile("" : "+f"(sums[k / (columns / 2)][k % (columns / 2)]) :: "memory");
}

// Where the sums lie over the stages, every tile starts with the first stage, and the others are not emptied for it
// until the sums of the tile before have been read.
class Ring {
 public:
  Ring() : warp(__shfl_sync(~0u, threadIdx.x / 32, 0)), lane(threadIdx.x % 32) {
    if (threadIdx.x == fetcher) {
      for (int each = 0; each < stages; ++each) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(filled(each)) : "memory");
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(emptied(each)), "n"(multipliers / 32) : "memory");
      }
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();
    if (warp == fetcher / 32) parities = ~0u;  // so the first lap does not wait
  }

  bool multiply(const Tiles& tiles, int first_step, int steps, int row, int l0, int l1, int l2, int column, int r0, int r1,
                int r2) {
    const bool follows_sums = !relays && has_begun;
    has_begun = true;
    if (!relays) stage = 0;
    if (warp < first_multiplier / 32) return await(sums_are_read), await(sums_are_written), true;
    if (warp < fetcher / 32) return sum_up(steps, follows_sums), !relays;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, advance()) {
      wait_for(emptied(stage));
      if (!is_elected()) continue;
      if (follows_sums && step == 1) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(filled(stage)), "n"(both_bytes) : "memory");
      const int depth = (first_step + step) * stage_depth;
      fetch<rows, left_along_depth>(stage_at(stage), filled(stage), tiles.left, depth, row, l0, l1, l2);
      fetch<columns, right_along_depth>(stage_at(stage) + left_bytes, filled(stage), tiles.right, depth, column, r0, r1, r2);
    }
    return false;
  }

 private:
  void advance() { stage = stage + 1 == stages ? 0 : stage + 1; }
  int last_stage() const { return (stage == 0 ? stages : stage) - 1; }

  void wait_for(u32 barrier) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
                 :: "r"(barrier), "r"(parities >> stage & 1) : "memory");
    parities ^= 1 << stage;
  }

  void release(int used) const {
    if (lane == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(emptied(used)) : "memory");
  }

  void release_after(int step, int used, int steps) const {
    if (relays || used == 0 || step + stages < steps) release(used);
  }

  void sum_up(int steps, bool follows_sums) {
    // A warpgroup with no other to fill its gaps starts a step before the last has ended.
    constexpr int lag = multipliers == 128 && !adds_stages;
    stage = __shfl_sync(~0u, stage, 0);
    for (int each = 1; follows_sums && each < min(stages, steps); ++each) release(each);
    const int first_slab = (warp - first_multiplier / 32) / 4 * slabs;
    f32 sums[slabs][columns / 2] = {}, latest[slabs][columns / 2] = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step, advance()) {
      wait_for(filled(stage));
      const u32 left = stage_at(stage) / 16 + first_slab * 8192 / 16, right = (stage_at(stage) + left_bytes) / 16;
      auto& into = adds_stages ? latest : sums;
      pin(into);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) {
#pragma unroll
        for (int slab = 0; slab < slabs; ++slab)
          multiply_slab(into[slab], describe<left_along_depth>(left + slab * 8192 / 16, quarter),
                        describe<right_along_depth>(right, quarter), !adds_stages || quarter > 0);
      }
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned %0;" :: "n"(lag) : "memory");
      if (lag == 0) pin(into);
      if (step >= lag) release_after(step - lag, lag == 0 ? stage : last_stage(), steps);
#pragma unroll
      for (int k = 0; adds_stages && k < slabs * columns / 2; ++k)
        sums[k / (columns / 2)][k % (columns / 2)] += latest[k / (columns / 2)][k % (columns / 2)];
    }
    if (lag > 0) {
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      pin(sums);
      release_after(steps - 1, last_stage(), steps);
    }

    await(sums_are_read);
    f32* const own = tile_sums() + (64 * first_slab + warp % 4 * 16 + lane / 4) * sums_pitch + lane % 4 * 2;
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) {
#pragma unroll
      for (int k = 0; k < columns / 2; k += 2)
        *(float2*)(own + (64 * slab + k % 4 * 4) * sums_pitch + k / 4 * 8) = {sums[slab][k], sums[slab][k + 1]};
    }
    await(sums_are_written);
  }

  const int warp, lane;
  int stage = 0;
  u32 parities = 0;  // a bit for each stage
  bool has_begun = false;
};
)";

std::string_view ptx_type(DType dtype) {
  switch (dtype) {
    case DType::float16: return "f16";
    case DType::bfloat16: return "bf16";
    case DType::float8_e4m3fn: return "e4m3";
    case DType::float8_e5m2: return "e5m2";
    default: internal_error("tensor cores were given a wide factor");
  }
}

// 64 rows by all columns, over a quarter of a stage.
std::string print_slab(const MatrixProduct& product) {
  const auto& [left, right] = product.factors;
  const int count = product.tile[1] / 2;
  std::vector<std::string> places, sums;
  for (int k = 0; k < count; ++k) {
    places.push_back(fmt::format("%{}", k));
    sums.push_back(fmt::format("\"+f\"(sums[{}])", k));
  }
  const std::string transposes =
      ir::is_float8(left.dtype) ? "" : fmt::format(", {:d}, {:d}", !left.along_depth, !right.along_depth);
  return fmt::format(R"(
inline void multiply_slab(f32 (&sums)[{0}], u64 left, u64 right, u32 adds) {{
  asm volatile("{{ .reg .pred p; setp.ne.u32 p, %{1}, 0; wgmma.mma_async.sync.aligned.m64n{2}k{3}.f32.{4}.{5}"
               " {{{6}}}, %{0}, %{7}, p, 1, 1{8}; }}"
               : {9}
               : "l"(left), "l"(right), "r"(adds));
}}
)",
                     count, count + 2, product.tile[1], ir::stage_bytes / 4 / ir::bytes_of(left.dtype),
                     ptx_type(left.dtype), ptx_type(right.dtype), fmt::join(places, ", "), count + 1,
                     transposes, fmt::join(sums, ", "));
}

}  // namespace

std::string print_tensor_cores(const ir::Loops& loops) {
  const MatrixProduct& product = loops.product.value();
  const auto& [left, right] = product.factors;
  const auto [rows, columns] = product.tile;
  const int multipliers = product.relays() ? product.multipliers : loops.threads;
  return fmt::format(R"(
constexpr int rows = {}, columns = {}, slabs = {}, sums_pitch = {}, multipliers = {}, finishers = {};
constexpr int stages = {}, stage_depth = {}, arena_bytes = {};
constexpr bool left_along_depth = {}, right_along_depth = {}, adds_stages = {}, relays = {};
{}{})",
                     rows, columns, rows / ir::slab_rows / (multipliers / ir::warpgroup_size),
                     product.sums_pitch(), multipliers, loops.threads, product.stages,
                     ir::stage_bytes / ir::bytes_of(left.dtype), product.shared_bytes(), left.along_depth,
                     right.along_depth, ir::is_float8(left.dtype), product.relays(), print_slab(product),
                     pipeline);
}

int launched_threads(const ir::Loops& loops) {
  return loops.threads + (loops.product ? loops.product->multipliers + ir::warp_size : 0);
}

}  // namespace sinter::cuda
