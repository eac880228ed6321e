#include "ir/fewer_passes.hpp"

#include "ir/separate_passes.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// x - shift, where the shift is the same all along the row and is known later than x.
struct Shifted {
  ValueId x;
  ValueId shift;
};

class Rewriter {
 public:
  explicit Rewriter(const Kernel& kernel) : from_(kernel), to_(kernel.axes), copier_(kernel, to_) {}

  Kernel run() && {
    for (ValueId id = 0; id < std::ssize(from_.values); ++id) {
      const Value& value = from_.values[id];
      if (value.kind != ValueKind::reduce || value.combiner != Combiner::sum || !is_float(value.dtype))
        continue;
      const ValueId term = value.operands[0];
      if (value.operands.size() == 1 && is(term, Op::exp))
        sum_of_exponentials(id, from_.values[term].operands[0]);
      if (value.operands.size() == 2 && value.operands[1] == term) sum_of_squares(id, term);
    }
    copier_.copy_all_stores();
    return std::move(to_);
  }

 private:
  bool is(ValueId id, Op op) const {
    return from_.values[id].kind == ValueKind::op && from_.values[id].op == op;
  }

  bool is_result(ValueId id, Combiner combiner, ValueId of) const {
    if (from_.values[id].kind != ValueKind::part) return false;
    const Value& whole = from_.values[from_.values[id].operands[0]];
    return whole.kind == ValueKind::reduce && whole.combiner == combiner &&
           (whole.operands.size() == 1 ? whole.operands[0] == of
                                       : is(of, Op::mul) && whole.operands == from_.values[of].operands);
  }

  std::optional<Shifted> as_shifted(ValueId id) const {
    if (!is(id, Op::sub)) return std::nullopt;
    const Shifted sides{from_.values[id].operands[0], from_.values[id].operands[1]};
    const Value& shift = from_.values[sides.shift];
    const bool is_shift =
        (shift.axes & from_.axes_with(Role::reduced)) == 0 && shift.pass > from_.values[sides.x].pass;
    return is_shift ? std::optional(sides) : std::nullopt;
  }

  // With m the maximum, it is sum(exp(x - m)) exp(m - shift). That brings the NaN of an infinite shift too.
  void sum_of_exponentials(ValueId sum, ValueId exponent) {
    // An exponent that cannot be positive is written as -|a|.
    const bool is_marked = is(exponent, Op::neg) && is(from_.values[exponent].operands[0], Op::abs);
    const auto shifted =
        as_shifted(is_marked ? from_.values[from_.values[exponent].operands[0]].operands[0] : exponent);
    if (!shifted) return;
    ValueId maximum = 0;
    while (maximum < sum && !is_result(maximum, Combiner::max, shifted->x)) ++maximum;
    if (maximum == sum || (is_marked && shifted->shift != maximum)) return;

    const State state = to_.combine(ValueKind::reduce, Combiner::logsumexp, {copier_.copy(shifted->x)});
    copier_.use(maximum, state[0]);
    const Expr scale = apply(Op::exp, state[0].dtype(), {state[0] - copier_.copy(shifted->shift)});
    copier_.replace(sum, {(state[1] + scale.real(1)) * scale});
  }

  // With m the mean, it is sum((x - m)^2) + n (m - shift)^2. An infinity makes that NaN, as it does the
  // squares if the shift is a mean too.
  void sum_of_squares(ValueId sum, ValueId base) {
    const auto shifted = as_shifted(base);
    if (!shifted || !is(shifted->shift, Op::div) ||
        !is_result(from_.values[shifted->shift].operands[0], Combiner::sum, shifted->x))
      return;
    const State state = to_.combine(ValueKind::reduce, Combiner::moments, {copier_.copy(shifted->x)});
    const Expr gap = state[0] - copier_.copy(shifted->shift);
    copier_.replace(sum, {mad(gap * state[2], gap, state[1])});
  }

  const Kernel& from_;
  Kernel to_;
  KernelCopier copier_;
};

}  // namespace

// A pass costs little while the row is on the chip, unless having none to come frees the chip of the row.
Kernel with_fewer_passes(Kernel kernel, const Machine& machine) {
  if (kernel.passes() < 2) return kernel;
  const bool is_on_chip = rows_stay_on_chip(kernel, machine);
  if (is_on_chip && kernel.points(Role::reduced) < machine.one_pass_elements) return kernel;
  Kernel rewritten = Rewriter(kernel).run();
  const bool pays = rewritten.passes() < (is_on_chip ? 2 : kernel.passes());
  return pays ? std::move(rewritten) : std::move(kernel);
}

}  // namespace sinter::ir
