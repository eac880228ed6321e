#include "lib/writes.hpp"

#include "lib/trace.hpp"

#include <fmt/format.h>

namespace sinter::lib {

void check_target(Name name, TensorImpl& target) {
  const auto refuse = [&](std::string_view why) {
    throw ValueError(fmt::format("{}: the target{}", name, why));
  };
  if (target.read_only == ReadOnly::const_memory)
    refuse(" was borrowed through a pointer to const, so it is never written");
  if (target.read_only == ReadOnly::rearranged)
    refuse(
        " is not a view, but a copy made by concat, stack, tile, pad, a gather or a reshape that no strides "
        "can "
        "express, so its operands would not see the write; to write at indices use index_put, and for a "
        "tensor "
        "of its own, astype");
  if (!target.storage().device) refuse(" is a number, which has no memory");
  if (overlaps_itself(target.shape, target.strides))
    refuse(fmt::format(", of shape {} and strides {}, overlaps itself", to_string(target.shape),
                       to_string(target.strides)));
}

TracedWrite::TracedWrite(Name name, TensorImpl& target)
    : storage_(&Trace::place_of(name, target).storage), old_(operand_of(name, target)) {
  Ref<Expression>& array = old_.expression;
  if (Ref<Expression> input = Trace::current()->in_memory(*storage_)) {
    array = std::move(input);
    is_input_ = true;
  } else if (array->node.kind != ir::NodeKind::write || array->state().operands.empty()) {
    // The function's own array may be a constant that every call must find as it was.
    array = copy_of(std::move(array));
  }
}

void TracedWrite::finish(Ref<Expression> written) const {
  storage_->start_with(std::move(written));
  if (is_input_) Trace::current()->wrote_in_place(*storage_);
}

}  // namespace sinter::lib
