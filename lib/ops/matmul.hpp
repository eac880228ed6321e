// What the plain and the scaled matrix product share.
#pragma once

#include "lib/primitives.hpp"

namespace sinter::lib {

// Throws ShapeError, which gives both shapes, unless they can be multiplied.
void check_product(Name name, const Shape& a, const Shape& b);

}  // namespace sinter::lib
