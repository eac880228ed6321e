#include "backends/cuda/tensor_cores.hpp"

#include "backends/cuda/driver.hpp"
#include "ir/float8.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace sinter::cuda {
namespace {

using ir::MatrixProduct;

constexpr int barrier_bytes = 8;
constexpr int multiprocessor_shared_bytes = 228 << 10, reserved_shared_bytes = 1 << 10;
// Each warp takes its registers from one of the partitions.
constexpr int partitions = 4, partition_registers = 512;
// That a thread needs besides its sums.
constexpr int other_registers = 32;

// A stage holds 128 bytes of each row and column, swizzled. A factor that lies the other way comes in squares
// of 64.
constexpr std::string_view pipeline = R"(
struct alignas(64) TensorMap {
  u64 opaque[16];
};
extern __shared__ __align__(1024) f32 arena[];

inline void wait_for(u32 barrier, u32 parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(barrier), "r"(parity) : "memory");
}

inline void sync_multipliers() { asm volatile("bar.sync 1, %0;" :: "n"(multipliers) : "memory"); }

template <int side, bool along_depth>
inline void fetch(u32 to, u32 barrier, const TensorMap& map, int depth, int first, int b0, int b1, int b2) {
#pragma unroll
  for (int k = 0; k < side; k += along_depth ? side : 64)
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];"
                 :: "r"(to + 128 * k), "l"(&map), "r"(along_depth ? depth : first + k),
                    "r"(along_depth ? first : depth), "r"(b0), "r"(b1), "r"(b2), "r"(barrier) : "memory");
}

template <bool along_depth>
inline u64 describe(u32 address, int quarter) {
  const u64 start = (address + quarter * (along_depth ? 32 : 2048)) % (1 << 18) / 16;
  return start | u64(along_depth ? 1 : 8192 / 16) << 16 | u64(1024 / 16) << 32 | 1ull << 62;
}

// The compiler must not move a use of the sums across the instructions that wait for them.
inline void pin(f32 (&sums)[slabs][columns / 2]) {
#pragma unroll
  for (int k = 0; k < slabs * columns / 2; ++k) asm volatile("" : "+f"(sums[k / (columns / 2)][k % (columns / 2)]) :: "memory");
}

inline bool multiply(const TensorMap& left, const TensorMap& right, int steps, int row, int l0, int l1, int l2,
                     int column, int r0, int r1, int r2) {
  constexpr int left_bytes = 128 * rows, both_bytes = 128 * (rows + columns);
  const u32 ring = __cvta_generic_to_shared(arena), filled = ring + arena_bytes, emptied = filled + 8 * stages;
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  if (threadIdx.x == multipliers) {
    for (int stage = 0; stage < stages; ++stage) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(filled + 8 * stage) : "memory");
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(emptied + 8 * stage), "n"(multipliers / 32) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();

  int stage = 0, lap = 0;
  const auto advance = [&] {
    if (++stage == stages) stage = 0, lap ^= 1;
  };
  if (warp == multipliers / 32) {
#pragma unroll 1
    for (int step = 0; step < steps && lane == 0; ++step, advance()) {
      if (step >= stages) wait_for(emptied + 8 * stage, lap ^ 1);
      const u32 to = ring + stage * both_bytes, barrier = filled + 8 * stage;
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "n"(both_bytes) : "memory");
      fetch<rows, left_along_depth>(to, barrier, left, step * stage_depth, row, l0, l1, l2);
      fetch<columns, right_along_depth>(to + left_bytes, barrier, right, step * stage_depth, column, r0, r1, r2);
    }
    return false;
  }

  const auto release = [&](int used) {
    if (lane == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(emptied + 8 * used) : "memory");
  };
  const int first_slab = warp / 4 * slabs;
  f32 sums[slabs][columns / 2] = {}, latest[slabs][columns / 2] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, advance()) {
    wait_for(filled + 8 * stage, lap);
    const u32 from = ring + stage * both_bytes;
    auto& into = adds_stages ? latest : sums;
    pin(into);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab)
        multiply_slab(into[slab], describe<left_along_depth>(from + 8192 * (first_slab + slab), quarter),
                      describe<right_along_depth>(from + left_bytes, quarter), !adds_stages || quarter > 0);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(adds_stages ? 0 : 1) : "memory");
    if constexpr (adds_stages) {
      pin(latest);
      release(stage);
#pragma unroll
      for (int k = 0; k < slabs * columns / 2; ++k)
        sums[k / (columns / 2)][k % (columns / 2)] += latest[k / (columns / 2)][k % (columns / 2)];
    } else if (step > 0) {
      release((stage == 0 ? stages : stage) - 1);
    }
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);

  sync_multipliers();
  f32* const own = arena + (64 * first_slab + warp % 4 * 16 + lane / 4) * sums_pitch + lane % 4 * 2;
#pragma unroll
  for (int slab = 0; slab < slabs; ++slab) {
#pragma unroll
    for (int k = 0; k < columns / 2; k += 2)
      *(float2*)(own + (64 * slab + k % 4 * 4) * sums_pitch + k / 4 * 8) = {sums[slab][k], sums[slab][k + 1]};
  }
  sync_multipliers();
  return true;
}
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

int arena_bytes(const ir::Loops& loops) {
  const auto shared = std::ranges::find(loops.buffers, ir::Space::shared, &ir::LoopBuffer::space);
  return static_cast<int>(shared->word_or_count) * ir::bytes_of(shared->dtype);
}

}  // namespace

std::string print_tensor_cores(const ir::Loops& loops) {
  const MatrixProduct& product = loops.product.value();
  const auto& [left, right] = product.factors;
  const auto [rows, columns] = product.tile;
  return fmt::format(R"(
constexpr int rows = {}, columns = {}, slabs = {}, sums_pitch = {}, multipliers = {};
constexpr int stages = {}, stage_depth = {}, arena_bytes = {};
constexpr bool left_along_depth = {}, right_along_depth = {}, adds_stages = {};
{}{})",
                     rows, columns, rows / ir::slab_rows / (loops.threads / ir::warpgroup_size),
                     product.sums_pitch(), loops.threads, product.stages,
                     ir::stage_bytes / ir::bytes_of(left.dtype), arena_bytes(loops), left.along_depth,
                     right.along_depth, ir::is_float8(left.dtype), print_slab(product), pipeline);
}

int launched_threads(const ir::Loops& loops) { return loops.threads + (loops.product ? ir::warp_size : 0); }

int dynamic_shared_bytes(const ir::Loops& loops) {
  return arena_bytes(loops) + 2 * loops.product.value().stages * barrier_bytes;
}

int resident_blocks(const ir::Loops& loops) {
  const MatrixProduct& product = loops.product.value();
  const int sums =
      product.tile[0] * product.tile[1] / loops.threads * (ir::is_float8(product.factors[0].dtype) ? 2 : 1);
  const int by_registers = partitions * (partition_registers / (sums + other_registers)) /
                           (launched_threads(loops) / ir::warp_size);
  return std::min(by_registers,
                  multiprocessor_shared_bytes / (dynamic_shared_bytes(loops) + reserved_shared_bytes));
}

// What lies outside a matrix is fetched as zeros, so no size need be a multiple of anything.
std::array<CUtensorMap, 2> tensor_maps(const MatrixProduct& product, std::span<const std::uint64_t> words) {
  constexpr int rank = 2 + ir::MatrixSizes::batch_rank;
  const ir::MatrixSizes sizes = sizes_of(product, words);
  std::array<CUtensorMap, 2> maps{};
  for (const int side : {0, 1}) {
    const auto& [word, dtype, along_depth, alignment] = product.factors[side];
    const auto& [offset, pitch, batch_strides] = sizes.factors[side];
    const int bytes = ir::bytes_of(dtype);
    std::array<cuuint64_t, rank> extents{};
    std::array<cuuint64_t, rank - 1> strides{};
    extents[along_depth ? 0 : 1] = sizes.depth;
    extents[along_depth ? 1 : 0] = sizes.sides[side];
    strides.fill(pitch * bytes);
    for (std::size_t k = 0; k < batch_strides.size(); ++k) {
      extents[2 + k] = batch_strides[k] == 0 ? 1 : sizes.batch[k];
      if (batch_strides[k] != 0) strides[1 + k] = batch_strides[k] * bytes;
    }
    const std::array<cuuint32_t, rank> steps{1, 1, 1, 1, 1};
    std::array box = steps;
    box[0] = ir::stage_bytes / bytes;
    box[1] = along_depth ? product.tile[side] : box[0];
    driver().cuTensorMapEncodeTiled(
        &maps[side], bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16, rank,
        std::bit_cast<void*>(words[word] + offset * bytes), extents.data(), strides.data(), box.data(),
        steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
  return maps;
}

}  // namespace sinter::cuda
