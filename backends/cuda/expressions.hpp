// How CUDA C++ spells one lane's types, constants and operators.
//
// Operands are names, literals or calls, which never need parentheses.
#pragma once

#include "backends/cuda/prelude.hpp"
#include "ir/op.hpp"
#include "ir/scalar.hpp"

#include <span>
#include <string>
#include <string_view>

namespace sinter::cuda {

// A narrow float is held as its bits.
std::string_view type_name(DType dtype);

// It can be an operand.
std::string literal(ir::Scalar scalar);

// Between a value and an unsigned integer of 32 bits or more that has the value's bits at its low end.
// `to_bits` leaves the rest zero, and `from_bits` ignores it.
std::string to_bits(DType dtype, std::string_view value);
std::string from_bits(DType dtype, std::string_view bits);

// `from` is the dtype of the last operand. A cast to a narrow float is not here, as it takes lanes in pairs.
std::string operation(ir::Op op, DType from, DType to, std::span<const std::string> operands,
                      Prelude& prelude);

// Applies `op` to the element at the first operand, an address, and the second. A sum of float32 may have
// four values, for an aligned vector.
std::string atomic_operation(ir::Op op, DType dtype, std::span<const std::string> operands, Prelude& prelude);

}  // namespace sinter::cuda
