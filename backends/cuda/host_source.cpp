#include "backends/cuda/host_source.hpp"

#include "backends/cuda/printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>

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
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
#undef __global__
#define __global__ __device__ __forceinline__
#undef __launch_bounds__
#define __launch_bounds__(...)
)";

// C++ converts any number to any other. A parameter is refused if it takes a stand-in that converts only to
// types which would lose the number, and not one that converts to the rest. One of a deduced type takes both
// or neither.
constexpr std::string_view number_checks = R"(
template <class T> constexpr bool sinter_is_float = false;
template <> constexpr bool sinter_is_float<float> = true;
template <> constexpr bool sinter_is_float<double> = true;
template <class T, bool holds>
struct sinter_stand_in {
  template <class U, char (*)[(sinter_is_float<U> == sinter_is_float<T> && sizeof(U) >= sizeof(T)) == holds] = nullptr>
  operator U() const;
};
template <class Call, class T>
constexpr auto sinter_takes(Call* call, T* value) -> decltype((*call)(*value), true) { return true; }
constexpr bool sinter_takes(const void*, const void*) { return false; }
template <class Call, class T>
constexpr bool sinter_holds = sinter_takes((Call*)0, (sinter_stand_in<T, true>*)0) ||
                              !sinter_takes((Call*)0, (sinter_stand_in<T, false>*)0);
)";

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
    case DType::float16: return "__half";
    case DType::bfloat16: return "__nv_bfloat16";
    case DType::float8_e4m3fn: return "__nv_fp8_e4m3";
    case DType::float8_e5m2: return "__nv_fp8_e5m2";
  }
  internal_error("the host's code has an unknown dtype");
}

std::string pointer(const Binding& binding) {
  if (!binding.dtype) return "nullptr";
  const std::string word = binding.word < 0 ? "0" : fmt::format("sinter_word{}", binding.word);
  return fmt::format("({}{}*){}", binding.kind == Binding::Kind::input ? "const " : "",
                     native_type(*binding.dtype), word);
}

std::string scalar(const Binding& binding) {
  return fmt::format(fmt::runtime(binding.is_in_memory ? "({})*(const {}*)sinter_word{}"
                                                       : "({})sinter_bits<{}>(sinter_word{})"),
                     native_type(binding.dtype.value()), native_type(binding.given), binding.word);
}

std::string constant(const Binding& binding) {
  const ir::Scalar value = binding.constant;
  if (ir::is_float(value.dtype))
    return fmt::format("constexpr double {} = {:.17e};\n", binding.name, value.as_float());
  const bool fits_int = value.cast(DType::int32).as_int() == value.as_int();
  const DType dtype = value.dtype == DType::bool_ ? value.dtype : fits_int ? DType::int32 : DType::int64;
  return fmt::format("constexpr {0} {1} = ({0}){2:#x}ull;\n", native_type(dtype), binding.name,
                     static_cast<std::uint64_t>(value.as_int()));
}

std::string check_number(std::string_view function, std::vector<std::string> arguments, std::size_t position,
                         std::string_view name, DType dtype) {
  arguments[position] = "sinter_number";
  return fmt::format(
      "  {{ auto sinter_probe = [&](auto sinter_number) -> decltype(void({0}({1}))) {{}};\n"
      "    static_assert(sinter_holds<decltype(sinter_probe), {2}>, \"{3} is {4}, so it must be taken as "
      "{2}\"); }}\n",
      function, fmt::join(arguments, ", "), native_type(dtype), name, to_string(dtype));
}

// Namespaces do not hold macros.
std::string undefine_macros(const std::string& source) {
  std::string text;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace(line, '(', ' ');
    char sign = 0;
    std::string directive, name;
    if (std::istringstream(line) >> sign >> directive >> name && sign == '#' && directive == "define")
      text += fmt::format("#undef {}\n", name);
  }
  return text;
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
  std::string checks;
  for (std::size_t position = 0; const Binding& binding : kernel.bindings) {
    if (binding.kind == Binding::Kind::scalar)
      checks +=
          check_number("::" + definition.name, arguments, position, binding.name, binding.dtype.value());
    position += binding.kind == Binding::Kind::constant ? 0 : 1;
  }
  const std::string parameters =
      fmt::format("unsigned long long {}", fmt::join(words, ", unsigned long long "));
  const std::string call = fmt::format("__device__ __forceinline__ void sinter_call({})", parameters);
  return fmt::format("{};\nextern \"C\" __global__ void __launch_bounds__({}) {}({}) {{ sinter_call({}); }}",
                     call, kernel.block[0] * kernel.block[1] * kernel.block[2], kernel_name, parameters,
                     fmt::join(words, ", ")) +
         std::string(preamble) + std::string(number_checks) + constants +
         with_own_lines(definition.name, definition.cuda, "the call of " + definition.name) +
         fmt::format("{} {{\n  ::{}({});\n{}}}\n", call, definition.name, fmt::join(arguments, ", "), checks);
}

std::string print_host_functions(const ir::Loops& loops) {
  std::string text(loops.functions.empty() ? "" : number_checks);
  for (int number = 0; const auto& function : loops.functions) {
    const auto& [id, name, parameters, source] = *function;
    std::vector<std::string> arguments;
    for (const DType dtype : parameters) arguments.push_back(fmt::format("({})0", native_type(dtype)));
    std::string checks;
    for (std::size_t k = 0; k < parameters.size(); ++k)
      checks += check_number(name, arguments, k, fmt::format("operand {} of {}", k, name), parameters[k]);
    text += fmt::format("namespace host{} {{\n{}{}inline void sinter_check() {{\n{}}}\n}}\n", number++,
                        with_own_lines(name, source, "the kernel that calls " + name),
                        undefine_macros(source), checks);
  }
  return text;
}

std::string host_function_name(const ir::Loops& loops, std::size_t function) {
  return fmt::format("host{}::{}", function, loops.functions[function]->name);
}

}  // namespace sinter::cuda
