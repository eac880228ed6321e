#include "ir/facts.hpp"

namespace sinter::ir {
namespace {

// A longer chain of conditions is forgotten, which keeps the analysis linear.
constexpr std::size_t max_bounds = 8;

using Bounds = std::vector<Fact::Bound>;

// Where a + gap <= b.
Bounds at_most(const Fact& a, const Fact& b, std::int64_t gap) {
  if (a.range.lo >= b.range.hi) return {};
  return {{a.value, {a.range.lo, b.range.hi - gap}}, {b.value, {a.range.lo + gap, b.range.hi}}};
}

Bounds both(Bounds first, const Bounds& second) {
  if (first.size() < max_bounds) first.insert(first.end(), second.begin(), second.end());
  return first;
}

void note_implications(Fact& fact, Op op, const Fact& a, const Fact& b) {
  if (op == Op::lt || op == Op::le) {
    fact.if_true = at_most(a, b, op == Op::lt ? 1 : 0);
    fact.if_false = at_most(b, a, op == Op::lt ? 0 : 1);
  }
  if (op == Op::bit_not) std::tie(fact.if_true, fact.if_false) = std::tie(a.if_false, a.if_true);
  if (op == Op::bit_and) fact.if_true = both(a.if_true, b.if_true);
  if (op == Op::bit_or) fact.if_false = both(a.if_false, b.if_false);
}

Range narrowed(const Fact& fact, const Bounds& bounds) {
  Range range = fact.range;
  for (const auto& [value, allowed] : bounds)
    if (value == fact.value) range = range.within(allowed);
  return range;
}

// Before any overflow.
std::optional<Index> form_of(IndexPool& indices, Op op, std::span<const Fact* const> operands) {
  const Fact &a = *operands.front(), &b = *operands.back();
  if (op == Op::select) return a.range.lo == 1 ? operands[1]->form : a.range.hi == 0 ? b.form : std::nullopt;
  if (!a.form || !b.form) return std::nullopt;
  const Index &x = *a.form, &y = *b.form;
  const auto scaled = [&](const Index& index, std::int64_t factor) -> std::optional<Index> {
    const Range range = indices.range(index);
    if (factor != 0 && std::max(-range.lo, range.hi) > modest.hi / std::abs(factor)) return std::nullopt;
    return index * factor;
  };
  const Range difference = indices.range(x - y);
  const bool by_positive = y.is_constant() && y.constant > 0;
  const bool shifts = y.is_constant() && Range{0, 31}.contains(b.range);
  switch (op) {
    case Op::cast: return x;
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::neg: return x * -1;
    case Op::mul:
      return x.is_constant() ? scaled(y, x.constant) : y.is_constant() ? scaled(x, y.constant) : std::nullopt;
    case Op::shl: return shifts ? scaled(x, std::int64_t{1} << y.constant) : std::nullopt;
    case Op::shr: return shifts ? std::optional(indices.div(x, std::int64_t{1} << y.constant)) : std::nullopt;
    case Op::abs: return a.range.lo >= 0 ? a.form : a.range.hi <= 0 ? std::optional(x * -1) : std::nullopt;
    case Op::min: return difference.hi <= 0 ? a.form : difference.lo >= 0 ? b.form : std::nullopt;
    case Op::max: return difference.lo >= 0 ? a.form : difference.hi <= 0 ? b.form : std::nullopt;
    case Op::div:
    case Op::rem:
      if (a.range.lo < 0) return std::nullopt;
      [[fallthrough]];
    case Op::floor_div:
    case Op::floor_mod:
      if (!by_positive) return std::nullopt;
      return op == Op::div || op == Op::floor_div ? indices.div(x, y.constant) : indices.mod(x, y.constant);
    default: return std::nullopt;
  }
}

}  // namespace

Fact deduce(IndexPool& indices, ValueId value, Op op, DType source, DType result,
            std::span<const Fact* const> operands) {
  if (is_float(source) || is_float(result)) return {value, all_values(result)};
  const Fact &a = *operands.front(), &b = *operands.back();
  SmallVector<Range, 3> ranges;
  for (const Fact* operand : operands) ranges.push_back(operand->range);
  if (op == Op::select) {
    ranges[1] = narrowed(*operands[1], a.if_true);
    ranges[2] = narrowed(b, a.if_false);
  }

  Fact fact{value, range_of(op, source, result, ranges)};
  if (result == DType::bool_) {
    note_implications(fact, op, a, b);
  } else if (auto form = form_of(indices, op, operands)) {
    const Range exact = indices.range(*form);
    if (!modest.contains(exact) || !all_values(result).contains(exact)) return fact;
    fact.range = fact.range.within(exact);
    fact.form = std::move(form);
  }
  return fact;
}

Fact known_as(const IndexPool& indices, ValueId value, const Index& form) {
  const Range range = indices.range(form);
  return {value, range, modest.contains(range) ? std::optional(form) : std::nullopt};
}

}  // namespace sinter::ir
