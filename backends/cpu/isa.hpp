// The instruction sets that kernels can be compiled for, and which of them this processor runs.
#pragma once

#include "backends/cpu/heuristics.hpp"
#include "backends/cpu/math/expand.hpp"

#include <sinter/context.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace sinter::cpu {

enum class Masking : std::uint8_t {
  none,
  words,      // consecutive elements of four bytes or more can be loaded and stored under a mask
  registers,  // any can; masks have registers of their own, and words can be gathered and scattered
};

struct Isa {
  CpuIsa id;
  VectorUnit unit;
  std::string_view llvm_processor = {};
  std::uint32_t x86_level = 0;  // 3 for x86-64-v3, and 0 if it is not x86-64
  MathFeatures math = {};
  Masking masking = Masking::none;
  bool runs_here = true;
};

std::string_view name_of(CpuIsa isa);

// Those of this architecture, best first.
std::span<const Isa> all_isas();

// This processor's name, family and model. Empty unless it is x86-64.
const std::string& processor_model();

// The best that this processor runs.
const Isa& best_isa();

// Throws DeviceError if the processor lacks it, and ValueError if SINTER_CPU_ISA makes no sense.
const Isa& choose_isa(CpuIsa wanted);

}  // namespace sinter::cpu
