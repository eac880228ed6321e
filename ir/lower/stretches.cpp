// Cuts a dimension into the stretches that run the same code: its full steps, and its tail.
#include "ir/lower/nest.hpp"

#include <algorithm>
#include <set>

namespace sinter::ir {

std::vector<Stretch> Nest::stretches(const Level& level) {
  const std::int64_t step = level.step();
  if (level.has_lanes && level.threads == 1 && schedule_.row_start) return aligned_stretches(level);
  if (level.reduced && schedule_.row_start) return realigned_stretches(level);
  const std::int64_t full_steps = level.extent / step;
  const bool ragged = level.extent % step != 0;
  const bool always_has_tail = level.may_change && level.threads == 1 && step > 1;
  if (schedule_.tail == Tail::masked || !(ragged || always_has_tail)) {
    const bool masked = ragged || (level.may_change && level.threads > 1);
    return full_stretches(level, ceil_div(level.extent, step), masked);
  }

  std::vector<Stretch> all;
  if (full_steps > 0 || level.may_change || level.grid() > 1) all = full_stretches(level, full_steps, false);
  if (const std::optional<Stretch> tail = overlapping_tail(level)) {
    all.push_back(*tail);
    return all;
  }
  const int width = level.has_lanes && (level.reduced || schedule_.tail != Tail::scalar) ? level.width : 1;
  const std::int64_t unit = std::int64_t{level.cluster} * level.threads * width;
  all.push_back(
      stretch(level, 1, width, {full_steps * (step / unit), ceil_div(level.extent, unit) - 1}, unit > 1));
  return all;
}

// One thread's loop is cut around the few places where a condition on its axis changes, as where the pieces
// of a join meet. Between those the ranges settle the conditions, and no mask is left.
std::vector<Stretch> Nest::full_stretches(const Level& level, std::int64_t steps, bool masked) {
  constexpr std::size_t most_stretches = 7;
  constexpr std::int64_t most_work = 128;
  std::set<std::int64_t> cuts{0, steps};
  if (threads == 1 && level.has_lanes && level.axes.size() == 1 && !level.may_change && !masked &&
      kernel_.work() <= most_work) {
    for (const Value& value : kernel_.values) {
      const std::int64_t slope = value.index.coefficient(level.axes[0]);
      if (value.kind != ValueKind::nonnegative || value.index.terms.size() != 1 || std::abs(slope) != 1)
        continue;
      const std::int64_t change = slope > 0 ? -value.index.constant : value.index.constant + 1;
      for (const std::int64_t turn : {floor_div(change, level.step()), -floor_div(-change, level.step())})
        cuts.insert(std::clamp<std::int64_t>(turn, 0, steps));
    }
  }
  if (cuts.size() <= 2 || cuts.size() > most_stretches + 1)
    return {stretch(level, level.unroll, level.width, {0, steps - 1}, masked)};
  std::vector<Stretch> all;
  for (auto cut = cuts.begin(); *cut < steps; ++cut) {
    const Range turns{*cut, *std::next(cut) - 1};
    all.emplace_back(stretch(level, level.unroll, level.width, turns, false)).turns = turns;
  }
  return all;
}

// Computing some points twice needs no masks. They must be the block's own, and give the same result again.
std::optional<Stretch> Nest::overlapping_tail(const Level& level) {
  const auto is_total = [](const Store& store) { return store.across.has_value(); };
  const bool can_repeat = !kernel_.scatters() && !kernel_.updates_in_place() &&
                          std::ranges::none_of(kernel_.stores, is_total) &&
                          !(level.reduced && kernel_.scans());
  if (!can_repeat || level.may_change || threads > 1 || cluster > 1) return std::nullopt;
  const Range turns{level.extent / level.step() * level.unroll, ceil_div(level.extent, level.width) - 1};
  const bool is_one_step = level.unroll > 1 && turns == Range{0, level.unroll - 1};
  if (!is_one_step && level.extent - (level.grid() - 1) * level.tile() < level.step()) return std::nullopt;
  Stretch tail = is_one_step ? stretch(level, level.unroll, level.width, {0, 0}, false)
                             : stretch(level, 1, level.width, turns, false);
  tail.repeats_before = is_one_step ? turns.hi * level.width : turns.lo * level.width;
  tail.overlap = round_up(level.extent, level.width) - level.extent;
  return tail;
}

// The turns among `wanted` that fall to this block.
Stretch Nest::stretch(const Level& level, int unroll, int width, Range wanted, bool masked) {
  const std::int64_t per_block = level.serial * (level.unroll * level.width / (unroll * width));
  const std::int64_t all_turns =
      ceil_div(level.extent, std::int64_t{level.cluster} * unroll * level.threads * width);
  const bool whole = wanted == Range{0, all_turns - 1};
  Stretch result{&level,
                 unroll,
                 width,
                 masked,
                 level.may_change && !masked ? per_block : std::min(per_block, wanted.hi - wanted.lo + 1),
                 {0, std::max<std::int64_t>(wanted.hi, 1)}};
  if (per_block == 1 && whole) {
    result.only_turn = level.block;
    return result;
  }
  if (wanted.size() == 1 && level.block.is_constant() && !level.may_change && threads == 1) {
    result.only_turn = wanted.lo;
    return result;
  }

  const DType dtype = indices_.dtype_for({0, 2 * (all_turns + per_block)});
  result.begin = builder_.integer(dtype, wanted.lo);
  result.end = builder_.integer(dtype, wanted.hi + 1);
  if (!level.block.is_constant()) {
    const Expr first = indices_.emit(level.block * per_block, dtype);
    result.begin = apply(Op::max, first, result.begin);
    result.end = apply(Op::min, first + first.integer(per_block), result.end);
  }
  return result;
}

}  // namespace sinter::ir
