// Checks on arguments that several operators share. Each names the public operation in its error.
#pragma once

#include "lib/primitives.hpp"

namespace sinter::lib {

// Throws ValueError for a handle on nothing.
void check_tensor(Name name, const Tensor& x);

// Throws DTypeError for an 8-bit float, which is only converted and moved.
void check_computable(Name name, DType dtype);

// Throws DTypeError unless the dtype is a floating-point one that passes that check.
void check_floating(Name name, DType dtype);

// The axes counted from the front, in the order given. Throws ShapeError if one is out of range or repeated.
Dims check_axes(Name name, const Dims& axes, std::size_t rank);

// The same in ascending order, and every axis if none is listed.
Dims chosen_axes(Name name, const Axes& axes, std::size_t rank);

// The same for a reduction, which may also name axis 0 or -1 of a tensor that has none.
Dims reduced_axes(Name name, const Axes& axes, std::size_t rank);

}  // namespace sinter::lib
