// Random programs, over every operator, dtype and layout. Each gives its outputs.
#pragma once

#include "test/support/expr.hpp"

namespace test {

Exprs random_program(std::uint64_t seed);
// It writes into a few tensors, and reads them in between.
Exprs random_program_with_writes(std::uint64_t seed);

}  // namespace test
