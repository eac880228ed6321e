#include "ir/host_code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <bit>

namespace sinter {
namespace {

using ir::Binding;

template <class Exception, class... Arguments>
[[noreturn]] void refuse(const detail::KernelCall& call, fmt::format_string<Arguments...> why,
                         Arguments&&... arguments) {
  throw Exception(
      fmt::format("{}: {}", call.definition->name, fmt::format(why, std::forward<Arguments>(arguments)...)));
}

const Binding& find(const detail::KernelCall& call, std::string_view name) {
  const auto found = std::ranges::find(call.bindings, name, &Binding::name);
  if (found == call.bindings.end()) refuse<ValueError>(call, "no parameter named \"{}\" is known here", name);
  return *found;
}

const Binding& find_tensor(const detail::KernelCall& call, std::string_view name) {
  const Binding& binding = find(call, name);
  if (!binding.is_tensor())
    refuse<ValueError>(call, "{} is {}", name,
                       binding.kind == Binding::Kind::absent ? "absent" : "no tensor");
  return binding;
}

}  // namespace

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

bool KernelArguments::has(std::string_view name) const {
  return find(*call_, name).kind != Binding::Kind::absent;
}

const Shape& KernelArguments::shape(std::string_view name) const { return find_tensor(*call_, name).shape; }

std::int64_t KernelArguments::size(std::string_view name) const { return product(shape(name)); }

DType KernelArguments::dtype(std::string_view name) const { return find_tensor(*call_, name).dtype.value(); }

// Only a task has words, and so scalars.
std::variant<std::int64_t, double> KernelArguments::number(std::string_view name,
                                                           const std::uint64_t* words) const {
  const Binding& binding = find(*call_, name);
  const auto wanted = words == nullptr ? Binding::Kind::constant : Binding::Kind::scalar;
  if (binding.kind != wanted)
    refuse<ValueError>(*call_, "{} is no {}", name, words == nullptr ? "constant" : "scalar");
  ir::Scalar value = binding.constant;
  if (words != nullptr) {
    const std::uint64_t& word = words[binding.word];
    const void* const bits = binding.is_in_memory ? std::bit_cast<const void*>(word) : &word;
    value = ir::Scalar::load(binding.given, bits).cast(binding.dtype.value());
  }
  if (ir::is_float(value.dtype)) return value.as_float();
  return value.as_int();
}

std::int64_t CpuTask::count() const {
  return static_cast<std::int64_t>(words_[static_cast<const ir::HostKernel*>(call_)->first_size_word]);
}

void* CpuTask::address(std::string_view name, std::optional<DType> dtype, bool writes) const {
  if (!has(name)) return nullptr;
  const Binding& binding = find_tensor(*call_, name);
  if (writes && !binding.is_written())
    refuse<ValueError>(*call_, "{} is an input, so it cannot be written", name);
  if (dtype && dtype != binding.dtype)
    refuse<DTypeError>(*call_, "{} has dtype {}, but is accessed as {}", name,
                       to_string(binding.dtype.value()), to_string(*dtype));
  return std::bit_cast<void*>(words_[binding.word]);
}

}  // namespace sinter
