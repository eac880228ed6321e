// A reduction is a tuple of state and a way to combine two such tuples, in any grouping.
#pragma once

#include "ir/op.hpp"
#include "ir/scalar.hpp"
#include "ir/support.hpp"

#include <cstdint>
#include <span>
#include <string_view>

namespace sinter::ir {

enum class Combiner : std::uint8_t {
  sum,
  prod,
  min,
  max,
  any,
  all,
  argmin,   // (value, position)
  argmax,   // (value, position)
  moments,  // (mean, sum of squared deviations, count)
};

}  // namespace sinter::ir
