#include "backends/cpu/isa.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace sinter::cpu {
namespace {

// In the order of CpuIsa.
constexpr std::array<std::string_view, 5> isa_names{"automatic", "portable", "avx2", "avx512", "interpreter"};

char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

CpuIsa from_environment() {
  const char* const variable = std::getenv("SINTER_CPU_ISA");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return CpuIsa::automatic;
  for (std::size_t i = 0; i < isa_names.size(); ++i) {
    if (std::ranges::equal(text, isa_names[i], {}, lower_case)) return static_cast<CpuIsa>(i);
  }
  throw ValueError(
      fmt::format("SINTER_CPU_ISA must be one of {}, but it is \"{}\"", fmt::join(isa_names, ", "), text));
}

// Asking takes long in a virtual machine.
std::string ask_for_model() {
#ifdef __x86_64__
  const auto ask = [](unsigned leaf) {
    std::array<unsigned, 4> words{};
    auto& [a, b, c, d] = words;
    __get_cpuid(leaf, &a, &b, &c, &d);
    return words;
  };
  const std::array words{ask(0x80000002), ask(0x80000003), ask(0x80000004)};
  std::array<char, sizeof words + 1> name{};
  std::memcpy(name.data(), &words, sizeof words);
  return fmt::format("{} ({:x})", name.data(), ask(1)[0]);
#else
  return {};
#endif
}

}  // namespace

std::string_view name_of(CpuIsa isa) { return isa_names.at(static_cast<std::size_t>(isa)); }

std::span<const Isa> all_isas() {
  constexpr MathFeatures all_math{.fma = true, .float16_conversions = true, .rounding = true};
  static const std::array isas{
#ifdef __x86_64__
      Isa{.id = CpuIsa::avx512,
          .unit = {.bytes = 64, .registers = 32},
          .llvm_processor = "x86-64-v4",
          .x86_level = 4,
          .math = all_math,
          .masking = Masking::registers,
          .runs_here = __builtin_cpu_supports("x86-64-v4") != 0},
      Isa{.id = CpuIsa::avx2,
          .unit = {.bytes = 32, .registers = 16},
          .llvm_processor = "x86-64-v3",
          .x86_level = 3,
          .math = all_math,
          .masking = Masking::words,
          .runs_here = __builtin_cpu_supports("x86-64-v3") != 0},
      Isa{.id = CpuIsa::portable,
          .unit = {.bytes = 16, .registers = 16},
          .llvm_processor = "x86-64",
          .x86_level = 1},
#else
      Isa{.id = CpuIsa::portable,
          .unit = {.bytes = 16, .registers = 32},
          .llvm_processor = "generic",
          .math = all_math},
#endif
      Isa{.id = CpuIsa::interpreter, .unit = {.bytes = 32, .registers = 16}},
  };
  return isas;
}

const std::string& processor_model() {
  static const auto* const model = new std::string(ask_for_model());
  return *model;
}

const Isa& best_isa() { return *std::ranges::find_if(all_isas(), &Isa::runs_here); }

const Isa& choose_isa(CpuIsa wanted) {
  if (wanted > CpuIsa::interpreter) {
    throw ValueError(
        fmt::format("Options::cpu_isa must be a CpuIsa, but it is {}", static_cast<int>(wanted)));
  }
  const CpuIsa id = wanted == CpuIsa::automatic ? from_environment() : wanted;
  if (id == CpuIsa::automatic) return best_isa();
  for (const Isa& isa : all_isas()) {
    if (isa.id == id && isa.runs_here) return isa;
  }
  throw DeviceError(fmt::format("{} asks for {}, but the best that this processor runs is {}",
                                id == wanted ? "Options::cpu_isa" : "SINTER_CPU_ISA", name_of(id),
                                name_of(best_isa().id)));
}

}  // namespace sinter::cpu
