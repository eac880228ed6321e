#include "ir/online.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

bool is_op(const Value& value, Op op) { return value.kind == ValueKind::op && value.op == op; }

bool reduces_by(const Value& value, Combiner combiner) {
  return value.kind == ValueKind::reduce && value.combiner == combiner && value.operands.size() == 1;
}

// sum(exp(x - shift)), where the shift is the same all along the row and waits for a reduction.
struct ShiftedSum {
  ValueId x;
  ValueId shift;
};

std::optional<ShiftedSum> as_shifted_sum(const Kernel& kernel, const Value& sum) {
  if (!reduces_by(sum, Combiner::sum)) return std::nullopt;
  const Value& term = kernel.values[sum.operands[0]];
  if (!is_op(term, Op::exp) || !is_op(kernel.values[term.operands[0]], Op::sub)) return std::nullopt;
  const auto& sides = kernel.values[term.operands[0]].operands;
  const Value& shift = kernel.values[sides[1]];
  if ((shift.axes & kernel.axes_with(Role::reduced)) != 0 || shift.pass <= kernel.values[sides[0]].pass)
    return std::nullopt;
  return ShiftedSum{sides[0], sides[1]};
}

}  // namespace

// With m the maximum, that sum is sum(exp(x - m)) exp(m - shift). The second factor also brings the NaN that
// an infinite shift gives.
std::optional<Kernel> with_online_exponentials(const Kernel& kernel) {
  Kernel online(kernel.axes);
  KernelCopier copier(kernel, online);
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const auto sum = as_shifted_sum(kernel, kernel.values[id]);
    if (!sum) continue;
    const auto earlier = std::span(kernel.values).first(id);
    const auto maximum = std::ranges::find_if(earlier, [&](const Value& value) {
      return reduces_by(value, Combiner::max) && value.operands[0] == sum->x;
    });
    if (maximum == earlier.end()) continue;
    const State state = online.combine(ValueKind::reduce, Combiner::logsumexp, {copier.copy(sum->x)});
    copier.replace(static_cast<ValueId>(maximum - earlier.begin()), {state[0]});
    const Expr scale = apply(Op::exp, state[0].dtype(), {state[0] - copier.copy(sum->shift)});
    copier.replace(id, {(state[1] + scale.real(1)) * scale});
  }
  if (online.values.empty()) return std::nullopt;
  copier.copy_all_stores();
  return online.passes() < kernel.passes() ? std::optional(std::move(online)) : std::nullopt;
}

}  // namespace sinter::ir
