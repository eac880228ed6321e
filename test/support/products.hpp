// Operands for matrix products, and checks of those against sums in float64.
#pragma once

#include "test/support/check.hpp"

namespace test {

sn::Tensor on(const Place& place, const Expr& input);
std::vector<double> doubles(const sn::Tensor& x);

// In any layout, and half of them with their last two axes swapped.
sn::Tensor random_matrices(Random& random, const Place& place, DType dtype, Ints shape, bool whole);

struct Operands {
  sn::Tensor a, b;
};

// With a batch that may be broadcast. One side may be longer than `most_side`.
Operands random_operands(Random& random, const Place& place, DType dtype, std::int64_t most_side);

// For operands with two axes or more.
std::vector<double> product_of(const sn::Tensor& a, const sn::Tensor& b);

// Leaves out those that a GPU's schedule brings.
std::size_t kernels_but_detours(const sn::Explanation& plan);

// Of small whole numbers, whose sums are exact in any order.
void check_exact(const sn::Tensor& a, const sn::Tensor& b, const sn::MatmulOptions& options = {});
void check_with_random_epilogue(Random& random, const Place& place, const Operands& operands);

}  // namespace test
