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
  // The shared memory for a product on tensor cores, if it has those that sinter writes code for.
  std::int64_t tensor_core_bytes = 0;
  bool has_library = false;
  bool library_takes_bfloat16 = false;
  bool library_takes_float8 = false;
};

}  // namespace sinter::ir
