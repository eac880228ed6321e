#include "ir/variations.hpp"

#include "ir/schedule_check.hpp"
#include "ir/schedule_text.hpp"

namespace sinter::ir {
namespace {

// After a change of step, a block goes as far as it did if it had a loop or a whole row.
void refit(Dimension& dimension, const Dimension& before, bool reduced) {
  if (reduced && before.grid() == 1) {
    dimension.serial = ceil_div(dimension.extent, dimension.step());
  } else if (before.serial > 1) {
    dimension.serial = ceil_div(before.tile(), dimension.step());
  }
}

}  // namespace

Variations::Variations(const Kernel& kernel, const Schedule& base, const Limits& limits)
    : kernel_(kernel), base_(base), limits_(limits), texts_{to_string(base, kernel)} {}

void Variations::add(const std::function<void(Schedule&)>& change) {
  Schedule changed = base_;
  change(changed);
  if (found_.size() < most && is_legal(changed, kernel_, limits_) &&
      texts_.insert(to_string(changed, kernel_)).second)
    found_.push_back(std::move(changed));
}

void Variations::toggle(bool Schedule::* flag) {
  add([&](Schedule& schedule) { schedule.*flag = !(schedule.*flag); });
}

// The two innermost, which is where a schedule has its factors.
void Variations::in_inner_dimensions(const std::function<void(Dimension&, bool)>& change) {
  if (!base_.reduced.empty()) add([&](Schedule& schedule) { change(schedule.reduced.back(), true); });
  const std::size_t count = std::min<std::size_t>(base_.parallel.size(), base_.reduced.empty() ? 2 : 1);
  for (std::size_t k = 1; k <= count; ++k)
    add([&](Schedule& schedule) { change(schedule.parallel[schedule.parallel.size() - k], false); });
}

void Variations::scale(int Dimension::* factor) {
  for (const bool doubles : {true, false}) {
    in_inner_dimensions([&](Dimension& dimension, bool reduced) {
      const Dimension before = dimension;
      // A row that is held in registers stays there, in more copies of the code or in fewer.
      const bool is_held = reduced && before.step() >= before.extent && factor != &Dimension::unroll;
      if (doubles && before.step() / (is_held ? before.unroll : 1) >= before.extent) return;
      dimension.*factor = doubles ? before.*factor * 2 : (before.*factor + 1) / 2;
      if (dimension.*factor == before.*factor) return;
      if (is_held)
        dimension.unroll = static_cast<int>(ceil_div(before.extent, dimension.step() / before.unroll));
      refit(dimension, before, reduced);
    });
  }
}

void Variations::scale_serial() {
  for (const bool lengthens : {true, false}) {
    in_inner_dimensions([&](Dimension& dimension, bool /*reduced*/) {
      const std::int64_t turns = ceil_div(dimension.extent, dimension.step());
      if (lengthens ? dimension.grid() > 1 : turns > 1)
        dimension.serial = lengthens ? std::min(4 * dimension.serial, turns)
                                     : ceil_div(std::min(dimension.serial, turns), 4);
    });
  }
}

void Variations::swap_sides() {
  if (base_.parallel.empty() || base_.reduced.empty()) return;
  add([&](Schedule& schedule) {
    Dimension& column = schedule.parallel.back();
    Dimension& row = schedule.reduced.back();
    std::swap(column.threads, row.threads);
    column.width = schedule.lanes_reduce ? base_.lanes() : 1;
    row.width = schedule.lanes_reduce ? 1 : base_.lanes();
    column.unroll = row.unroll = row.cluster = 1;
    refit(column, base_.parallel.back(), false);
    refit(row, base_.reduced.back(), true);
    schedule.lanes_reduce = !schedule.lanes_reduce;
    schedule.columns_inside = false;
    schedule.row_start.reset();
  });
}

}  // namespace sinter::ir
