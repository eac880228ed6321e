// What a kind of processor allows a kernel.
#pragma once

#include <cstdint>

namespace sinter::ir {

struct Limits {
  int threads = 1;  // in a block
  int cluster = 1;
  int lanes = 1;
  std::int64_t shared_bytes = 0;
  std::int64_t scratch_bytes = 0;
  // The work of all a thread's lanes and copies of the code, beyond which compiling takes too long.
  std::int64_t code = 0;
};

}  // namespace sinter::ir
