// Math functions in vector form: rewrites the operators that a processor lacks into those that it has.
#pragma once

#include "ir/loops.hpp"

namespace sinter::cpu {

// What the target does in one instruction.
struct MathFeatures {
  bool fma = false;                  // a promise that every Op::mad rounds once
  bool float16_conversions = false;  // casts between float16 and float32
  bool rounding = false;             // floor, ceil, round and trunc
};

// The same loops without rsqrt, the transcendental operators, float pow and rem, casts to and from bfloat16,
// most division of integer vectors, or whatever else `features` lacks.
ir::Loops expand_math(const ir::Loops& loops, MathFeatures features);

}  // namespace sinter::cpu
