// Families of memory-bound work with one thing varied in each, to find the shapes at which speed falls off.
#pragma once

#include "bench/workloads.hpp"

#include <functional>

namespace bench {

struct SweepCase {
  // Such as "rows/softmax/float32", and where in that series this is.
  std::string series;
  std::int64_t x;
  std::vector<Input> inputs;
  std::function<Tensors(const Tensors& arguments)> function;
  // How much has to be fetched, over its arguments' bytes: less than 1 if whole cache lines are skipped, and
  // more if no cache could make one pass suffice.
  double read_share = 1;
};

// Each case moves at least this many bytes, which is about the size of its main tensor.
std::vector<SweepCase> sweep_cases(std::int64_t bytes);

// The same, for single workloads from imaging, simulation and statistics. Each is a series "fields/NAME".
std::vector<SweepCase> field_cases(std::int64_t bytes);

// The fewest arrays of the shape `each` that fill the bytes, along a new first axis.
Input batch(std::int64_t bytes, sinter::DType dtype, sinter::Shape each);

}  // namespace bench
