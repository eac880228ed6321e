// Operators whose result is one of their operands. A number among those must not wrap.
#include "lib/ops/checks.hpp"
#include "lib/ops/promotion.hpp"

#include <sinter/elementwise.hpp>
#include <sinter/error.hpp>

#include <fmt/format.h>

#include <array>

namespace sinter {
namespace {

using ir::Op;
using lib::Name;

// An operand of min or max. A literal past the end of the range at which it can never win acts as that end.
Tensor contender(Name name, Op op, const Tensor& x, DType dtype) {
  if (const std::optional<ir::Scalar> value = lib::literal_of(x); value && ir::is_integer(dtype)) {
    if (op == Op::min && value->as_int() > ir::highest(dtype)) return ir::highest(dtype);
    if (op == Op::max && value->as_int() < ir::lowest(dtype)) return ir::lowest(dtype);
  }
  return lib::fit(name, x, dtype);
}

Tensor extreme(Name name, Op op, DType dtype, const Tensor& a, const Tensor& b) {
  if (dtype == DType::bool_) return lib::apply(name, op == Op::min ? Op::bit_and : Op::bit_or, dtype, a, b);
  return lib::apply(name, op, dtype, contender(name, op, a, dtype), contender(name, op, b, dtype));
}

}  // namespace

Tensor minimum(const Tensor& a, const Tensor& b) {
  return extreme("minimum", Op::min, lib::promote("minimum", {a, b}), a, b);
}

Tensor maximum(const Tensor& a, const Tensor& b) {
  return extreme("maximum", Op::max, lib::promote("maximum", {a, b}), a, b);
}

Tensor clip(const Tensor& x, const std::optional<Tensor>& min, const std::optional<Tensor>& max) {
  const DType dtype = lib::promote("clip", {x, min.value_or(x), max.value_or(x)});
  if (!min && !max) return lib::unchanged("clip", x);
  const Tensor raised = min ? extreme("clip", Op::max, dtype, x, *min) : x;
  return max ? extreme("clip", Op::min, dtype, raised, *max) : raised;
}

Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  lib::check_tensor("where", condition);
  if (condition.dtype() != DType::bool_)
    throw DTypeError(fmt::format("where: the condition must be bool, not {}; compare it with 0",
                                 to_string(condition.dtype())));
  DType dtype = lib::promote_moved("where", std::array{a, b});
  if (lib::is_weak(a) && lib::is_weak(b) && !lib::is_weak(condition)) dtype = lib::default_dtype(dtype);
  const auto choice = [dtype](const Tensor& x) { return lib::operand(lib::fit("where", x, dtype), dtype); };
  return lib::map("where", Op::select, dtype, {condition, choice(a), choice(b)});
}

}  // namespace sinter
