// Which dtype an operator gives, and how its operands get there.
#pragma once

#include "lib/primitives.hpp"

#include <initializer_list>
#include <span>

namespace sinter::lib {

// The dtype that the operands have in common, by PyTorch's rules. Tensors with axes outrank those without,
// and those outrank weak scalars; a lower rank counts only if its category (bool, integer, float) is higher.
// Weak scalars alone give bool, int64 or float64. An 8-bit float is a DTypeError.
DType promote(Name name, std::span<const Tensor> operands);
inline DType promote(Name name, std::initializer_list<Tensor> operands) {
  return promote(name, std::span(operands.begin(), operands.size()));
}

// The same for an operator that only moves values. An 8-bit float may then meet its own dtype and numbers.
DType promote_moved(Name name, std::span<const Tensor> operands);

// The same for an operator that always gives a float.
DType promote_to_float(Name name, std::initializer_list<Tensor> operands);

// What a weak scalar of this dtype becomes when no tensor gives it a width.
constexpr DType default_dtype(DType weak) { return ir::is_float(weak) ? DType::float32 : weak; }

// `x`, or for a weak scalar a tensor with no axes and the default dtype.
Tensor ordinary(Name name, const Tensor& x);

// `x` as an operand of arithmetic in `dtype`. Integers wrap, and nothing is rounded to a narrow float.
Tensor operand(const Tensor& x, DType dtype);

// `x` in the type that `dtype` computes in. A composite function starts with this and converts back at its
// end, so that it keeps float32 between its steps even when they are not fused.
Tensor widen(const Tensor& x, DType dtype);

// `x` with the value that it would have in memory: a narrow float loses its extra precision.
Tensor quantize(Name name, const Tensor& x);

// `x` as `dtype`, rounded before and after, as by an explicit cast.
Tensor cast(Name name, const Tensor& x, DType dtype);

// `x` as the `dtype` option of a reduction or a scan asks.
Tensor as_requested(Name name, const Tensor& x, std::optional<DType> dtype);
// The same, never weak.
Tensor elements_of(Name name, const Tensor& x, std::optional<DType> dtype);
// The same for sums and products, where integers and bool become int64 unless a dtype is asked for.
Tensor summands(Name name, const Tensor& x, std::optional<DType> dtype);

// `x` with one axis, and never weak.
Tensor flattened(Name name, const Tensor& x);

// Whether `x` is a weak integer that may lie outside the range of the integer type `dtype`.
bool may_wrap(const Tensor& x, DType dtype);

// For a value that is stored as it is, and so must not wrap. A literal outside the range of an integer
// `dtype` is a ValueError; a weak integer that is known only at run time saturates.
Tensor fit(Name name, const Tensor& x, DType dtype);

// Whether each element is other than zero.
Tensor truth(Name name, const Tensor& x);

// `op` of two operands in `dtype`.
Tensor apply(Name name, ir::Op op, DType dtype, const Tensor& a, const Tensor& b);

// The result of an operator that changes no value: new like any other result, and weak if `x` is.
Tensor unchanged(Name name, const Tensor& x);

}  // namespace sinter::lib
