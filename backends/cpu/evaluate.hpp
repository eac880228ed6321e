// What each operator gives for one lane, said as plainly as possible, for the interpreter.
#pragma once

#include "ir/op.hpp"
#include "ir/scalar.hpp"

#include <cstdint>

namespace sinter::cpu {

// Stands for a value that Loops leaves unspecified. It is large in every dtype, so that using it shows.
inline constexpr std::uint8_t poison_byte = 0x7b;
ir::Scalar poison(DType dtype);

// Operands past the operator's arity are ignored. Throws InternalError where a processor would trap.
ir::Scalar evaluate(ir::Op op, DType result, ir::Scalar a, ir::Scalar b, ir::Scalar c);

}  // namespace sinter::cpu
