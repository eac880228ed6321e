// Numbers held as the sum of two floats, for the few steps that need about twice the precision.
#pragma once

#include "backends/cpu/math/value.hpp"

namespace sinter::cpu::math {

struct Twofold {
  Value high;
  Value low;
};

// a + b exactly, where a is zero or has an exponent no less than b's.
inline Twofold ordered_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, (a - sum) + b};
}

// Two parts that each have about half of the significant bits. A mask, unlike a product, cannot overflow.
inline Twofold halves(Value x) {
  const Value high = from_bits(to_bits(x) & -(1 << (x.format().mantissa_bits / 2 + 1)));
  return {high, x - high};
}

// a * b; without FMA, all but its last few bits.
inline Twofold full_product(Value a, Value b) {
  const Value product = a * b;
  if (product.program().fma) return {product, mad(a, b, -product)};
  const Twofold x = halves(a);
  const Twofold y = halves(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

inline Twofold operator*(Twofold a, Value b) {
  const Twofold product = full_product(a.high, b);
  return {product.high, mad(a.low, b, product.low)};
}

inline Twofold operator*(Twofold a, Twofold b) {
  const Twofold product = a * b.high;
  return {product.high, mad(a.high, b.low, product.low)};
}

inline Twofold ordered_sum(Twofold a, Twofold b) {
  const Twofold sum = ordered_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

}  // namespace sinter::cpu::math
