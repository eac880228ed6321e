// What a schedule may ask of a GPU.
#pragma once

#include "ir/limits.hpp"

namespace sinter::cuda {

// `architecture` is 90 for sm_90.
constexpr ir::Limits limits(int architecture) {
  const int cluster = architecture == 90 ? 16 : architecture > 90 ? 8 : 1;
  return {.threads = 1024, .cluster = cluster, .lanes = 32, .shared_bytes = 48 << 10, .code = 1 << 16};
}

}  // namespace sinter::cuda
