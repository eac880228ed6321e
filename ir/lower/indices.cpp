#include "ir/lower/indices.hpp"

#include <algorithm>
#include <bit>

namespace sinter::ir {

namespace {

// By a multiplication and a shift, which stay as cheap when the numbers become a shared binary's arguments.
// It is exact below 2^31.
Expr divide(Expr dividend, std::uint64_t divisor) {
  const int shift = static_cast<int>(std::bit_width(divisor)) - 1;
  const auto factor = static_cast<std::int64_t>((std::uint64_t{1} << (32 + shift)) / divisor + 1);
  const Expr narrow = cast(dividend, DType::uint32);
  const Expr wide = cast(narrow, DType::int64) * cast(narrow.integer(factor), DType::int64);
  const Expr high = cast(apply(Op::shr, wide, wide.integer(32)), DType::uint32);
  return cast(apply(Op::shr, high, high.integer(shift)), DType::int32);
}

}  // namespace

LoopIndices::LoopIndices(LoopBuilder& builder, int lanes, bool narrow) : builder_(builder), narrow_(narrow) {
  // The lane is variable 0 and atom 0.
  const Index lane =
      variable(builder.pure({.code = Code::lane, .type = {DType::int32, lanes}}), {0, lanes - 1});
  if (lanes > 1) lane_ = lane;
}

Index LoopIndices::variable(Expr value, Range range) {
  Index index = pool.add_variable(range);
  emitted_.emplace(index.terms[0].atom, value);
  return index;
}

Index LoopIndices::value(Expr value, Range range) {
  Index index = pool.value(value.id, range, builder_.lanes(value) > 1 ? bit(0) : 0);
  emitted_.emplace(index.terms[0].atom, value);
  return index;
}

std::optional<std::int64_t> LoopIndices::lane_stride(const Index& index) const {
  if ((pool.irregular(index) & bit(0)) != 0) return std::nullopt;
  return index.coefficient(0);
}

std::optional<LoopIndices::Pattern> LoopIndices::pattern_of(const Index& index) {
  Index own;
  for (const Term term : index.terms)
    if ((pool[term.atom].variables & bit(0)) != 0) own.terms.push_back(term);
  if (pool.variables(own) != bit(0) || pool.is_indirect(own)) return std::nullopt;
  Pattern pattern{index - own, {}};
  for (int lane = 0; lane <= pool.range(lane_).hi; ++lane)
    pattern.offsets.push_back(Substitution(pool, pool, {lane})(own).constant);
  return pattern;
}

DType LoopIndices::dtype_for(Range range, bool vector) const {
  constexpr Range int32{-highest(DType::int32), highest(DType::int32)};
  return (narrow_ || vector) && int32.contains(range) ? DType::int32 : DType::int64;
}

// Partial sums may wrap, since the total fits.
Expr LoopIndices::emit(const Index& index, DType dtype) {
  // Older variables belong to outer loops. Adding them first, and vectors last, leaves the most to hoist.
  auto terms = index.terms;
  std::stable_sort(terms.begin(), terms.end(), [&](Term a, Term b) {
    return std::rotr(pool[a.atom].variables, 1) < std::rotr(pool[b.atom].variables, 1);
  });
  std::optional<Expr> sum;
  for (const auto [atom, coefficient] : terms) {
    Expr term = cast(emit_atom(atom), dtype);
    if (coefficient != 1) term = term * term.integer(coefficient);
    sum = sum ? *sum + term : term;
  }
  if (!sum) return builder_.integer(dtype, index.constant);
  return index.constant == 0 ? *sum : *sum + sum->integer(index.constant);
}

Expr LoopIndices::emit_atom(AtomId id) {
  if (const auto known = emitted_.find(id); known != emitted_.end()) return known->second;
  const Atom atom = pool[id];
  const bool divides = atom.kind == Atom::Kind::div;
  const Expr operand = emit(atom.operand);
  Expr result;
  if (const auto divisor = static_cast<std::uint64_t>(atom.number); std::has_single_bit(divisor)) {
    result = divides ? apply(Op::shr, operand, operand.integer(std::countr_zero(divisor)))
                     : operand & operand.integer(atom.number - 1);
  } else {
    // A remainder made from the quotient shares its work.
    const Expr quotient =
        operand.dtype() == DType::int32 ? divide(operand, divisor) : operand / operand.integer(atom.number);
    result = divides ? quotient : operand - quotient * operand.integer(atom.number);
  }
  return emitted_[id] = result;
}

Expr LoopIndices::nonnegative(Index index) {
  // Rounding down keeps the sign, and may leave out the lane and what tells neighbouring copies apart.
  if (const std::int64_t factor = at_lane(index, 0).common_factor(); factor > 1 && lane_stride(index)) {
    const Range lanes = pool.range(lane_ * index.coefficient(0) + index.constant);
    if (floor_div(lanes.lo, factor) == floor_div(lanes.hi, factor)) index = pool.div(index, factor);
  }
  if (index.is_constant()) return builder_.boolean(index.constant >= 0);

  const std::int64_t constant = std::exchange(index.constant, 0);
  const Range range = pool.range(index);
  const std::int64_t largest = std::max({-range.lo, range.hi, std::abs(constant)});
  const DType dtype = dtype_for({0, largest}, varies_by_lane(index));
  if (index.terms[0].coefficient < 0) return emit(index * -1, dtype) <= builder_.integer(dtype, constant);
  return builder_.integer(dtype, -constant) <= emit(index, dtype);
}

}  // namespace sinter::ir
