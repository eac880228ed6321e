// Signs, rounding and the elementary functions.
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>

namespace sinter {
namespace {

using ir::Op;

// These operators have their public names in the table.
Tensor elementary(Op op, const Tensor& x) {
  const lib::Name name = ir::info(op).name;
  const DType dtype = lib::promote_to_float(name, {x});
  return lib::map(name, op, dtype, {lib::operand(x, dtype)});
}

Tensor elementary(Op op, const Tensor& a, const Tensor& b) {
  const lib::Name name = ir::info(op).name;
  return lib::apply(name, op, lib::promote_to_float(name, {a, b}), a, b);
}

Tensor to_whole(Op op, const Tensor& x) {
  const lib::Name name = ir::info(op).name;
  return ir::is_float(lib::promote(name, {x})) ? elementary(op, x) : lib::unchanged(name, x);
}

}  // namespace

Tensor abs(const Tensor& x) {
  const DType dtype = lib::promote("abs", {x});
  return ir::is_signed(dtype) ? lib::map("abs", Op::abs, dtype, {x}) : lib::unchanged("abs", x);
}

Tensor sign(const Tensor& x) {
  const DType dtype = lib::promote("sign", {x});
  if (!ir::is_signed(dtype)) return minimum(x, true);
  return lib::apply("sign", Op::sub, dtype, x > 0, x < 0);
}

Tensor signbit(const Tensor& x) {
  return (ir::is_float(lib::promote("signbit", {x})) ? copysign(1, x) : x) < 0;
}

Tensor copysign(const Tensor& magnitude, const Tensor& sign) {
  return elementary(Op::copysign, magnitude, sign);
}

Tensor floor(const Tensor& x) { return to_whole(Op::floor, x); }
Tensor ceil(const Tensor& x) { return to_whole(Op::ceil, x); }
Tensor round(const Tensor& x) { return to_whole(Op::round, x); }
Tensor trunc(const Tensor& x) { return to_whole(Op::trunc, x); }

Tensor sqrt(const Tensor& x) { return elementary(Op::sqrt, x); }
Tensor rsqrt(const Tensor& x) { return elementary(Op::rsqrt, x); }
Tensor atan2(const Tensor& y, const Tensor& x) { return elementary(Op::atan2, y, x); }

#define SINTER_DEFINITION(name, arity, rule, cost) \
  Tensor name(const Tensor& x) { return elementary(Op::name, x); }
SINTER_ELEMENTARY_OPS(SINTER_DEFINITION)
#undef SINTER_DEFINITION

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  const DType dtype = lib::promote_to_float("logaddexp", {a, b});
  const Tensor x = lib::widen(a, dtype);
  const Tensor y = lib::widen(b, dtype);
  const Tensor larger = lib::map("logaddexp", Op::max, x.dtype(), {x, y});
  // Equal infinities have no difference to take.
  const Tensor gap = where(x == y, 0, abs(x - y));
  return lib::convert(larger + log1p(exp(-gap)), dtype);
}

}  // namespace sinter
