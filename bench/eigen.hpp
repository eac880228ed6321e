// The interface of the module that holds the workloads in Eigen.
#pragma once

#include <cstdint>

namespace bench {

// A dense row-major tensor, with all axes but the last taken together.
struct EigenOperand {
  void* data;
  std::int64_t rows;
  std::int64_t columns;
};

// Takes the workload's arguments and room for its results. `threads` is 1, or the same in every other call.
using EigenWorkload = void (*)(const EigenOperand* in, const EigenOperand* out, int threads);

extern "C" [[gnu::visibility("default")]] EigenWorkload find_eigen_workload(const char* name);

}  // namespace bench
