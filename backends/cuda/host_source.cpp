#include "backends/cuda/host_source.hpp"

#include "backends/cuda/printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace sinter::cuda {
namespace {

using ir::Binding;

// The host's kernel becomes a function, so that C++ itself checks its parameters, and it may be a template.
constexpr std::string_view preamble = R"(
template <class T>
__device__ T sinter_bits(unsigned long long word) {
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}
// No header is needed for narrow floats: their pointer suits any type of the right size.
template <int bytes, class Void>
struct sinter_pointer {
  Void* address;
  template <class T>
  __device__ operator T*() const {
    static_assert(sizeof(T) == bytes, "the size of a pointer's type is not that of its tensor's dtype");
    return static_cast<T*>(address);
  }
};
#undef __global__
#define __global__ __device__ __forceinline__
#undef __launch_bounds__
#define __launch_bounds__(...)
)";

// Empty for a narrow float.
std::string_view native_type(DType dtype) {
  switch (dtype) {
    case DType::bool_: return "bool";
    case DType::int8: return "signed char";
    case DType::uint8: return "unsigned char";
    case DType::int16: return "short";
    case DType::uint16: return "unsigned short";
    case DType::int32: return "int";
    case DType::uint32: return "unsigned";
    case DType::int64: return "long long";
    case DType::float32: return "float";
    case DType::float64: return "double";
    default: return {};
  }
}

std::string pointer(const Binding& binding) {
  if (!binding.dtype) return "nullptr";
  const std::string word = binding.word < 0 ? "0" : fmt::format("sinter_word{}", binding.word);
  const std::string_view qualifier = binding.kind == Binding::Kind::input ? "const " : "";
  const std::string_view type = native_type(*binding.dtype);
  return type.empty() ? fmt::format("sinter_pointer<{0}, {1}void>{{({1}void*){2}}}",
                                    ir::bytes_of(*binding.dtype), qualifier, word)
                      : fmt::format("({}{}*){}", qualifier, type, word);
}

std::string scalar(const Binding& binding) {
  return fmt::format(fmt::runtime(binding.is_in_memory ? "({})*(const {}*)sinter_word{}"
                                                       : "({})sinter_bits<{}>(sinter_word{})"),
                     native_type(binding.dtype.value()), native_type(binding.given), binding.word);
}

std::string constant(const Binding& binding) {
  const ir::Scalar value = binding.constant;
  if (ir::is_float(value.dtype))
    return fmt::format("constexpr double {} = {:a};\n", binding.name, value.as_float());
  const bool fits_int = value.cast(DType::int32).as_int() == value.as_int();
  const DType dtype = value.dtype == DType::bool_ ? value.dtype : fits_int ? DType::int32 : DType::int64;
  return fmt::format("constexpr {0} {1} = ({0}){2:#x}ull;\n", native_type(dtype), binding.name,
                     static_cast<std::uint64_t>(value.as_int()));
}

// A blank line ends whatever the source's last line continues.
std::string with_own_lines(std::string_view name, std::string_view source, std::string_view after) {
  return fmt::format("#line 1 \"{}\"\n{}\n\n#line 1 \"{}\"\n", name, source, after);
}

}  // namespace

std::string print_host_kernel(const ir::HostKernel& kernel) {
  const KernelDefinition& definition = *kernel.definition;
  std::string constants;
  std::vector<std::string> words, arguments;
  for (int word = 0; word < kernel.first_size_word; ++word)
    words.push_back(fmt::format("sinter_word{}", word));
  for (const Binding& binding : kernel.bindings) {
    if (binding.kind == Binding::Kind::constant) {
      constants += constant(binding);
    } else if (binding.kind == Binding::Kind::scalar) {
      arguments.push_back(scalar(binding));
    } else {
      constants += fmt::format("constexpr bool has_{} = {};\n", binding.name, binding.is_tensor());
      arguments.push_back(pointer(binding));
    }
  }
  const std::string parameters =
      fmt::format("unsigned long long {}", fmt::join(words, ", unsigned long long "));
  const std::string call = fmt::format("__device__ __forceinline__ void sinter_call({})", parameters);
  return fmt::format("{};\nextern \"C\" __global__ void __launch_bounds__({}) {}({}) {{ sinter_call({}); }}",
                     call, kernel.block[0] * kernel.block[1] * kernel.block[2], kernel_name, parameters,
                     fmt::join(words, ", ")) +
         std::string(preamble) + constants +
         with_own_lines(definition.name, definition.cuda, "the call of " + definition.name) +
         fmt::format("{} {{\n  ::{}({});\n}}\n", call, definition.name, fmt::join(arguments, ", "));
}

std::string print_host_functions(const ir::Loops& loops) {
  std::string text;
  for (int number = 0; const auto& function : loops.functions)
    text += fmt::format(
        "namespace host{} {{\n{}}}\n", number++,
        with_own_lines(function->name, function->cuda, "the kernel that calls " + function->name));
  return text;
}

std::string host_function_name(const ir::Loops& loops, std::size_t function) {
  return fmt::format("host{}::{}", function, loops.functions[function]->name);
}

}  // namespace sinter::cuda
