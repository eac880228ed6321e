// How a product on tensor cores is launched. With fewer blocks than tiles, each goes through several.
#pragma once

#include "backends/cuda/image.hpp"

#include <cuda.h>

namespace sinter::cuda {

int dynamic_shared_bytes(const ir::MatrixProduct& product);

// How many blocks a multiprocessor has room for, so that one multiplies while another finishes its tile.
// `threads` includes the warp that fetches.
int resident_blocks(const ir::MatrixProduct& product, int threads);

struct TileLaunch {
  TileLaunch(const Image& image, std::span<const std::uint64_t> words, std::int64_t tiles,
             int multiprocessors);

  // The kernel's `Tiles`, which follows the words. Stored kernels take it too, so it must not change.
  struct alignas(128) Parameter {
    std::array<CUtensorMap, 2> maps;
    std::uint32_t count, down, across, strip;
  };

  Parameter parameter{};
  std::int64_t blocks = 0;
  int shared_bytes;
};

}  // namespace sinter::cuda
