#include "ir/ranges.hpp"

#include <bit>
#include <functional>

namespace sinter::ir {
namespace {

using Wide = __int128_t;

struct WideRange {
  Wide lo;
  Wide hi;
};

// Values that all overflow equally often stay together.
Range wrapped(WideRange exact, DType dtype) {
  const Wide overflow = (exact.lo - lowest(dtype)) >> bits_of(dtype) << bits_of(dtype);
  if (exact.hi - overflow > highest(dtype)) return all_values(dtype);
  return {static_cast<std::int64_t>(exact.lo - overflow), static_cast<std::int64_t>(exact.hi - overflow)};
}

// For a function that is monotonic in each operand while the other is fixed.
template <class Function>
WideRange corners(Range a, Range b, Function function) {
  const auto [lo, hi] =
      std::minmax<Wide>({function(Wide{a.lo}, Wide{b.lo}), function(Wide{a.lo}, Wide{b.hi}),
                         function(Wide{a.hi}, Wide{b.lo}), function(Wide{a.hi}, Wide{b.hi})});
  return {lo, hi};
}

Wide greatest_magnitude(Range range) { return std::max<Wide>(-Wide{range.lo}, range.hi); }

WideRange quotient(Range a, Range b, bool floors) {
  const auto divide = [=](Wide x, Wide y) {
    return x / y - (floors && x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
  };
  if (b.hi < 0) return corners(a, b, divide);
  const WideRange above =
      corners(a, {std::max<std::int64_t>(b.lo, 1), std::max<std::int64_t>(b.hi, 1)}, divide);
  if (b.lo >= 0) return above;
  const WideRange below = corners(a, {b.lo, -1}, divide);
  return {std::min(above.lo, below.lo), std::max(above.hi, below.hi)};
}

WideRange remainder(Range a, Range b, bool floors) {
  if (a.lo >= 0 && a.hi < b.lo) return {a.lo, a.hi};
  if (floors && (a.lo < 0 || b.lo < 0))
    return {std::min<Wide>(Wide{b.lo} + 1, 0), std::max<Wide>(Wide{b.hi} - 1, 0)};
  const Wide largest = std::max<Wide>(greatest_magnitude(b) - 1, 0);
  return {std::clamp<Wide>(a.lo, -largest, 0), std::clamp<Wide>(a.hi, 0, largest)};
}

Range bitwise(Op op, Range a, Range b) {
  if (op == Op::bit_and && (a.lo >= 0 || b.lo >= 0))
    return {0, std::min(a.lo >= 0 ? a.hi : b.hi, b.lo >= 0 ? b.hi : a.hi)};
  const auto widest = static_cast<std::uint64_t>(std::max({a.hi, b.hi, ~a.lo, ~b.lo}));
  const auto ones = static_cast<std::int64_t>((std::uint64_t{1} << std::bit_width(widest)) - 1);
  return {a.lo >= 0 && b.lo >= 0 ? 0 : ~ones, ones};
}

Range truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

Range equality(Range a, Range b) { return truth(a.lo == a.hi && a == b, !a.overlaps(b)); }

Range negation(Range a) { return {1 - a.hi, 1 - a.lo}; }

Range logical(Op op, Range a, Range b) {
  switch (op) {
    case Op::bit_not: return negation(a);
    case Op::bit_and: return {a.lo & b.lo, a.hi & b.hi};
    case Op::bit_or: return {a.lo | b.lo, a.hi | b.hi};
    case Op::eq: return equality(a, b);
    case Op::bit_xor:
    case Op::ne: return negation(equality(a, b));
    case Op::cast: return negation(equality(a, {0, 0}));
    case Op::lt: return truth(a.hi < b.lo, a.lo >= b.hi);
    case Op::le: return truth(a.hi <= b.lo, a.lo > b.hi);
    default: return {0, 1};
  }
}

Range arithmetic(Op op, DType dtype, Range a, Range b) {
  const bool shifts_within = Range{0, bits_of(dtype) - 1}.contains(b);
  switch (op) {
    case Op::cast: return wrapped({a.lo, a.hi}, dtype);
    case Op::add: return wrapped(corners(a, b, std::plus{}), dtype);
    case Op::sub: return wrapped(corners(a, b, std::minus{}), dtype);
    case Op::mul: return wrapped(corners(a, b, std::multiplies{}), dtype);
    case Op::neg: return wrapped({-Wide{a.hi}, -Wide{a.lo}}, dtype);
    case Op::abs: return wrapped({std::max<Wide>({a.lo, -Wide{a.hi}, 0}), greatest_magnitude(a)}, dtype);
    case Op::div:
    case Op::floor_div: return wrapped(quotient(a, b, op == Op::floor_div), dtype);
    case Op::rem:
    case Op::floor_mod: return wrapped(remainder(a, b, op == Op::floor_mod), dtype);
    case Op::min: return {std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
    case Op::max: return {std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
    case Op::bit_not: return wrapped({~a.hi, ~a.lo}, dtype);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return bitwise(op, a, b);
    case Op::shl:
      return shifts_within ? wrapped(corners(a, b, [](Wide x, Wide n) { return x << n; }), dtype)
                           : all_values(dtype);
    case Op::shr:
      return shifts_within ? wrapped(corners(a, b, [](Wide x, Wide n) { return x >> n; }), dtype)
                           : a.hull({0, 0});
    default: return all_values(dtype);
  }
}

}  // namespace

Range range_of(Op op, DType source, DType result, std::span<const Range> operands) {
  if (is_float(source) || is_float(result) || op == Op::bitcast) return all_values(result);
  const Range a = operands.front(), b = operands.back();
  if (op == Op::select) return a.lo == 1 ? operands[1] : a.hi == 0 ? b : operands[1].hull(b);
  return result == DType::bool_ ? logical(op, a, b) : arithmetic(op, result, a, b);
}

Range range_of(Combiner combiner, DType result, Range element, Range counts) {
  if (is_float(result)) return all_values(result);
  if (combiner == Combiner::sum) return wrapped(corners(element, counts, std::multiplies{}), result);
  if (combiner != Combiner::prod) return element;
  return Range{0, 1}.contains(element) ? element : all_values(result);
}

}  // namespace sinter::ir
