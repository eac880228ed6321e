// The 8-bit floats, which no back end sees: a kernel holds their codes as uint8, and converts them by
// ordinary arithmetic.
#pragma once

#include "ir/expr.hpp"

namespace sinter::ir {

constexpr bool is_float8(DType dtype) { return is_float(dtype) && bytes_of(dtype) == 1; }

// What a kernel loads and stores for a node of this dtype, and what it holds in between.
constexpr DType stored_type(DType dtype) { return is_float8(dtype) ? DType::uint8 : dtype; }
constexpr DType carried_type(DType dtype) { return compute_type(stored_type(dtype)); }

// The code nearest to a float32 or a float64, as `astype` gives it.
Expr encode_float8(Expr x, DType format);

// The number that a carried value of this dtype stands for: float32 for a code, and otherwise itself.
Expr decoded(Expr carried, DType dtype);

}  // namespace sinter::ir
