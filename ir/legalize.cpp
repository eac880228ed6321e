#include "ir/legalize.hpp"

#include "ir/float8.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace sinter::ir {
namespace {

// Whether clipping has left a float, unless it is NaN, with a constant bound on this side (-1 or 1) that is
// well inside the limit.
bool is_clipped(const Kernel& kernel, ValueId id, int side, double limit, int depth = 4) {
  if (const auto known = kernel.constant_of(id)) return side * known->as_float() <= limit / 2;
  const Value& value = kernel.values[id];
  if (value.kind != ValueKind::op || depth == 0) return false;
  const auto holds = [&](ValueId operand) { return is_clipped(kernel, operand, side, limit, depth - 1); };
  if (value.op == (side > 0 ? Op::min : Op::max)) return std::ranges::any_of(value.operands, holds);
  constexpr std::array keep_bounds{Op::min, Op::max, Op::floor, Op::ceil, Op::round, Op::trunc};
  return std::ranges::count(keep_bounds, value.op) > 0 && std::ranges::all_of(value.operands, holds);
}

// Saturates, with NaN as zero, and then wraps if the result is narrower.
Expr truncate(const Kernel& kernel, Expr x, DType result) {
  const DType wide = truncation_type(result);
  const double limit = std::ldexp(1.0, bits_of(wide) - 1);
  if (is_clipped(kernel, x.id, -1, limit) && is_clipped(kernel, x.id, 1, limit))
    return cast(cast(select(x == x, x, x.real(0)), wide), result);  // NOLINT(misc-redundant-expression)
  const Expr raised = select(x < x.real(-limit), x.real(-limit), x);
  const Expr whole = cast(select(raised < x.real(limit), raised, x.real(0)), wide);
  return cast(select(x.real(limit) <= x, whole.integer(highest(wide)), whole), result);
}

Expr convert(const Kernel& kernel, Expr x, DType result) {
  if (x.dtype() == result) return x;
  if (result == DType::bool_) return x != x.integer(0);
  return is_float(x.dtype()) && !is_float(result) ? truncate(kernel, x, result) : cast(x, result);
}

// An integer that float32 would round is far beyond either 8-bit format, so nothing is rounded twice.
Expr convert_node(Kernel& kernel, Expr x, DType source, DType result) {
  if (source == result) return x;
  if (const auto known = kernel.constant_of(x.id)) {
    const Scalar value = is_float8(source) ? Scalar{source, known->bits} : *known;
    const Scalar converted = value.cast(is_float8(result) ? result : compute_type(result));
    return {&kernel, kernel.constant({carried_type(result), converted.bits})};
  }
  const Expr number = decoded(x, source);
  if (!is_float8(result)) return convert(kernel, number, compute_type(result));
  return encode_float8(is_float(source) ? number : cast(number, DType::float32), result);
}

Expr divide(Kernel& kernel, Op op, Expr a, Expr b, ValueId guard) {
  const auto known = kernel.constant_of(b.id);
  if (known && known->as_int() != 0 && known->as_int() != -1) return apply(op, a, b);

  const Expr by_zero = b == b.integer(0);
  Expr answer;
  if (is_signed(b.dtype())) {
    // The lowest integer over -1 overflows, which a CPU traps.
    const Expr negates = b == b.integer(-1);
    answer = apply(op, a, select(by_zero | negates, b.integer(1), b));
    if (op == Op::div) answer = select(negates, a.integer(0) - a, answer);
  } else {
    answer = apply(op, a, select(by_zero, b.integer(1), b));
  }
  return kernel.checked(answer, {FaultKind::division_by_zero, kernel.both(by_zero.id, guard), a.id, 0});
}

Expr divide_down(Kernel& kernel, Op op, Expr a, Expr b, ValueId guard) {
  const bool wants_quotient = op == Op::floor_div;
  if (const auto known = kernel.constant_of(b.id);
      known && known->as_int() > 0 && std::has_single_bit(known->bits))
    return wants_quotient ? apply(Op::shr, a, a.integer(std::countr_zero(known->bits)))
                          : a & a.integer(known->as_int() - 1);
  const Expr quotient = divide(kernel, Op::div, a, b, guard);
  const Expr zero = a.integer(0);
  const Expr rest = select(b == zero, zero, a - quotient * b);
  const Expr rounded_up = (rest != zero) & apply(Op::bit_xor, rest < zero, b < zero);
  return wants_quotient ? select(rounded_up, quotient - a.integer(1), quotient)
                        : select(rounded_up, rest + b, rest);
}

Expr shift(Kernel& kernel, Op op, Expr a, Expr count) {
  const int width = bits_of(a.dtype());
  if (const auto known = kernel.constant_of(count.id);
      known && known->as_int() >= 0 && known->as_int() < width)
    return apply(op, a, count);
  const Expr in_range = (count & count.integer(-width)) == count.integer(0);
  const Expr shifted = apply(op, a, select(in_range, count, count.integer(width - 1)));
  return op == Op::shr && is_signed(a.dtype()) ? shifted : select(in_range, shifted, a.integer(0));
}

// By squaring. A negative power is a fraction, so zero, unless the base is 1 or -1.
Expr integer_power(Expr base, Expr exponent) {
  const auto has_bit = [&](int bit) {
    return (exponent & exponent.integer(std::int64_t{1} << bit)) != exponent.integer(0);
  };
  const bool can_be_negative = is_signed(base.dtype());
  const Expr one = base.integer(1);
  const Expr first = select(has_bit(0), base, one);
  Expr power = first;
  Expr square = base;
  for (int bit = 1; bit < bits_of(base.dtype()) - int{can_be_negative}; ++bit) {
    square = square * square;
    power = select(has_bit(bit), power * square, power);
  }
  if (!can_be_negative) return power;
  const Expr is_unit = (base == one) | (base == base.integer(-1));
  return select(exponent < exponent.integer(0), select(is_unit, first, base.integer(0)), power);
}

// Whether it is x - max(x), as in a softmax.
bool is_below_maximum(const Kernel& kernel, ValueId id) {
  const Value& difference = kernel.values[id];
  if (difference.kind != ValueKind::op || difference.op != Op::sub) return false;
  const Value& part = kernel.values[difference.operands[1]];
  if (part.kind != ValueKind::part) return false;
  const Value& whole = kernel.values[part.operands[0]];
  return whole.combiner == Combiner::max && whole.operands[0] == difference.operands[0];
}

}  // namespace

ValueId legalize(Kernel& kernel, Op op, DType source, DType result, std::span<const ValueId> operands,
                 ValueId guard) {
  const DType carried = carried_type(result);
  const Expr a{&kernel, operands.front()};
  const Expr b{&kernel, operands.back()};
  switch (op) {
    case Op::cast: return convert_node(kernel, a, source, result).id;
    case Op::quantize: return cast(cast(a, result), carried).id;
    case Op::bitcast: {
      // Bool is one bit in a register and a byte in memory.
      const Expr stored = cast(a, source == DType::bool_ ? DType::uint8 : stored_type(source));
      if (result == DType::bool_) return convert(kernel, stored, result).id;
      const DType wanted = stored_type(result);
      return cast(stored.dtype() == wanted ? stored : apply(op, wanted, {stored}), carried).id;
    }
    case Op::exp:
      // Written as -|a|, its sign is plain to a back end, which then need not provide for overflow.
      if (is_below_maximum(kernel, a.id))
        return apply(op, carried, {apply(Op::neg, carried, {apply(Op::abs, carried, {a})})}).id;
      break;
    default: break;
  }
  if (is_integer(a.dtype())) {
    if (op == Op::div || op == Op::rem) return divide(kernel, op, a, b, guard).id;
    if (op == Op::floor_div || op == Op::floor_mod) return divide_down(kernel, op, a, b, guard).id;
    if (op == Op::shl || op == Op::shr) return shift(kernel, op, a, b).id;
    if (op == Op::pow) return integer_power(a, b).id;
  }
  return kernel.op(op, carried, operands);
}

}  // namespace sinter::ir
