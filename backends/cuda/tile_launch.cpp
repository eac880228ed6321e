#include "backends/cuda/tile_launch.hpp"

#include "backends/cuda/driver.hpp"
#include "ir/dtype.hpp"
#include "ir/float8.hpp"
#include "ir/loops.hpp"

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
// A right factor beyond this size would not stay in L2 from one row of tiles to the next, and is gone through
// in strips. A product of 8192 cubed took 1,440 us so on an H100, and 1,520 us and more without.
constexpr std::int64_t cached_bytes = 16 << 20;
constexpr int strip_columns = 2048;
// Up to this depth blocks stay for several tiles, since starting one is much of its time: a batch of depth 64
// took 77 us so, rather than 85. At 1024 it took 266 us rather than 240, as the GPU shares out blocks better.
constexpr std::int64_t max_shallow_bytes = 4 * ir::stage_bytes;

// What lies outside a matrix is fetched as zeros, so no size need be a multiple of anything.
std::array<CUtensorMap, 2> tensor_maps(const MatrixProduct& product, const ir::MatrixSizes& sizes,
                                       std::span<const std::uint64_t> words) {
  constexpr int rank = 2 + ir::MatrixSizes::batch_rank;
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

}  // namespace

int dynamic_shared_bytes(const MatrixProduct& product) {
  return product.shared_bytes() + 2 * product.stages * barrier_bytes;
}

int resident_blocks(const MatrixProduct& product, int threads) {
  const int warps = ceil_div(threads, ir::warp_size);
  const int multipliers = product.relays() ? product.multipliers : std::max(threads - ir::warp_size, 1);
  const int sums =
      product.tile[0] * product.tile[1] / multipliers * (ir::is_float8(product.factors[0].dtype) ? 2 : 1);
  const int by_registers = partitions * (partition_registers / (sums + other_registers)) / warps;
  const int by_memory = multiprocessor_shared_bytes / (dynamic_shared_bytes(product) + reserved_shared_bytes);
  return std::max(std::min(by_registers, by_memory), 1);
}

TileLaunch::TileLaunch(const Image& image, std::span<const std::uint64_t> words, std::int64_t tiles,
                       int multiprocessors)
    : shared_bytes(image.shared_bytes) {
  const MatrixProduct& product = image.product.value();
  const ir::MatrixSizes sizes = sizes_of(product, words);
  const std::int64_t down = ceil_div(sizes.sides[0], product.tile[0]),
                     across = ceil_div(sizes.sides[1], product.tile[1]);
  const bool is_cached =
      sizes.sides[1] * sizes.depth * ir::bytes_of(product.factors[1].dtype) <= cached_bytes;
  parameter = {tensor_maps(product, sizes, words), static_cast<std::uint32_t>(tiles),
               static_cast<std::uint32_t>(down), static_cast<std::uint32_t>(across),
               static_cast<std::uint32_t>(is_cached ? across : strip_columns / product.tile[1])};
  const bool is_shallow = sizes.depth * ir::bytes_of(product.factors[0].dtype) <= max_shallow_bytes;
  const std::int64_t room = std::int64_t{multiprocessors} * resident_blocks(product, image.block[0]);
  blocks = is_shallow || product.relays() ? std::min(tiles, room) : tiles;
  // Blocks that start early take any room that is free, and two would share a multiprocessor while others
  // idle: 1024 cubed took 8.4 us rather than 5.8.
  if (blocks <= multiprocessors) shared_bytes = std::max(shared_bytes, multiprocessor_shared_bytes / 2);
}

}  // namespace sinter::cuda
