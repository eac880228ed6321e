// What a custom kernel's callbacks are told of a call.
#include "ir/host_code.hpp"

#include <fmt/format.h>

#include <algorithm>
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
