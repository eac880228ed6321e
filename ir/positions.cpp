#include "ir/positions.hpp"

namespace sinter::ir {
namespace {

// Only the ends that it can pass are tested, and those fit its dtype.
Expr is_outside(Expr index, Range values, Range allowed) {
  if (values.lo >= allowed.lo) return index.integer(allowed.hi) < index;
  const Expr below = index < index.integer(allowed.lo);
  return values.hi <= allowed.hi ? below : below | (index.integer(allowed.hi) < index);
}

}  // namespace

Position position_of(Kernel& kernel, const Fact& index, const IndexedAxis& axis, bool may_be_direct) {
  const std::int64_t n = axis.extent;
  const Range allowed = axis.rules.allowed(n), whole{0, n - 1};
  const Range valid = allowed.within(index.range);
  Position position{0,
                    {},
                    {axis.rules.operation, n, valid.lo < 0,
                     axis.rules.check_bounds && !allowed.contains(index.range), false}};

  if (may_be_direct && index.form && modest.contains(allowed) &&
      allowed.contains(kernel.indices.range(*index.form))) {
    const Index wrapped = position.handling.wraps ? kernel.indices.mod(*index.form, n) : *index.form;
    if (whole.contains(kernel.indices.range(wrapped))) {
      position.index = wrapped;
      position.handling.direct = !kernel.indices.is_indirect(wrapped);
      return position;
    }
  }

  const Expr given{&kernel, index.value};
  Expr value = cast(given, n <= highest(DType::int32) ? DType::int32 : DType::int64);
  if (position.handling.wraps) value = select(value < value.integer(0), value + value.integer(n), value);
  if (position.handling.checked) {
    const Expr fails = is_outside(given, index.range, allowed);
    value = select(fails, value.integer(0), value);
    position.check = {axis.rules.operation, fails.id, given.id, n};
  }
  position.index =
      kernel.as_index(value.id, position.handling.wraps || position.handling.checked ? whole : valid);
  return position;
}

}  // namespace sinter::ir
