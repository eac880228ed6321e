// Families of memory-bound work with one thing varied in each, to find the shapes at which speed falls off.
#pragma once

#include "bench/workloads.hpp"

#include <functional>

namespace bench {

struct SweepCase {
  // Such as "softmax/rows/float32", and where in that series this is.
  std::string series;
  std::int64_t x;
  std::vector<Input> inputs;
  std::function<Tensors(const Tensors& arguments)> function;
  // The share of its arguments' bytes that a case which skips elements has to fetch.
  double read_share = 1;
};

// The main tensor of each case has about this many bytes.
std::vector<SweepCase> sweep_cases(std::int64_t bytes);

}  // namespace bench
