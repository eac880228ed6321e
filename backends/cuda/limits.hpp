// What a schedule may ask of a GPU.
#pragma once

#include "ir/limits.hpp"

namespace sinter::cuda {

// `architecture` is 90 for sm_90.
constexpr ir::Limits limits(int architecture) {
  const int cluster = architecture == 90 ? 16 : architecture > 90 ? 8 : 1;
  return {.threads = 1024,
          .cluster = cluster,
          .lanes = 32,
          .shared_bytes = 48 << 10,
          .code = 1 << 16,
          .tensor_core_bytes = architecture == 90 ? 226 << 10 : 0,
          .has_library = true,
          .library_takes_bfloat16 = architecture >= 80,
          .library_takes_float8 = architecture >= 89};
}

}  // namespace sinter::cuda
