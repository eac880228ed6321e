// How a product on tensor cores is launched. There are only as many blocks as the GPU has room for, and each
// goes through several tiles.
#pragma once

#include "ir/matrices.hpp"

#include <cuda.h>

namespace sinter::cuda {

// How many a multiprocessor has room for, so that one multiplies while another finishes its tile. `threads`
// includes the warp that fetches.
int resident_blocks(const ir::MatrixProduct& product, int threads);

struct TileLaunch {
  TileLaunch(const ir::MatrixProduct& product, int threads, std::span<const std::uint64_t> words,
             int multiprocessors);

  // The kernel's `Tiles`, which follows the words.
  struct Parameter {
    std::array<CUtensorMap, 2> maps;
    std::uint32_t count, down, across, strip;
  };

  Parameter parameter{};
  std::int64_t blocks = 0;
  int shared_bytes;
};

}  // namespace sinter::cuda
