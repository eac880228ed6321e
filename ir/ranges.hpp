// Bounds on integer results, from bounds on their operands. They hold for every value that a kernel computes:
// after an overflow, and after a division by zero, which goes on as if by one.
#pragma once

#include "ir/combiner.hpp"
#include "ir/dtype.hpp"
#include "ir/index.hpp"
#include "ir/op.hpp"

#include <span>

namespace sinter::ir {

// Floats are not followed: their range is always this one of int64, and means nothing.
constexpr Range all_values(DType dtype) {
  return is_float(dtype) ? Range{lowest(DType::int64), highest(DType::int64)}
                         : Range{lowest(dtype), highest(dtype)};
}

// `source` is the dtype of the last operand.
Range range_of(Op op, DType source, DType result, std::span<const Range> operands);

// Of combining as many elements as `counts` allows. For argmin and argmax, `element` bounds the positions.
Range range_of(Combiner combiner, DType result, Range element, Range counts);

}  // namespace sinter::ir
