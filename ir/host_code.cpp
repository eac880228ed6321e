#include "ir/host_code.hpp"

#include <algorithm>
#include <atomic>

namespace sinter {

using ir::Binding;

std::int64_t ir::new_definition_id() {
  static constinit std::atomic<std::int64_t> last = 0;
  return ++last;
}

SmallVector<int, 2> ir::overwritten_operands(const Node& node) {
  SmallVector<int, 2> operands;
  if (!node.call) {
    if (node.kind == NodeKind::write) operands.push_back(0);
    return operands;
  }
  for (const Binding& binding : node.call->bindings)
    if (binding.kind == Binding::Kind::update && binding.operand >= 0)
      operands.push_back(first_operand_of_call(node) + binding.operand);
  return operands;
}

void detail::KernelCall::append_to(Key& key) const {
  key.push_back(std::ssize(bindings));
  for (const Binding& binding : bindings) {
    const int kinds = static_cast<int>(binding.kind) | int{binding.is_in_memory} << 4 |
                      static_cast<int>(binding.given) << 8 | static_cast<int>(binding.constant.dtype) << 16;
    key.insert(key.end(),
               {kinds, binding.dtype ? static_cast<int>(*binding.dtype) : -1, binding.operand, binding.word,
                static_cast<std::int64_t>(binding.constant.bits), std::ssize(binding.shape)});
    key.insert(key.end(), binding.shape.begin(), binding.shape.end());
  }
}

}  // namespace sinter
