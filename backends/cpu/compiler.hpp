// The seam between libsinter and the LLVM module, a shared object that is loaded when first needed.
#pragma once

#include "backends/cpu/isa.hpp"
#include "ir/loops.hpp"
#include "jit/fault.hpp"

#include <cstdint>
#include <memory>
#include <string>

namespace sinter::cpu {

inline constexpr int scratch_alignment = 64;

struct MachineCode {
  // Runs one block.
  using Entry = void (*)(const std::uint64_t* words, std::int32_t block, void* scratch,
                         runtime::Fault* fault);

  Entry entry = nullptr;
  std::int64_t scratch_bytes = 0;
  std::shared_ptr<void> memory;  // where the code lies
};

struct ObjectCode {
  std::string elf;  // relocatable
  std::int64_t scratch_bytes = 0;
};

// Takes loops that `expand_math` has made ready for the instruction set.
class Compiler {
 public:
  virtual ~Compiler() = default;

  virtual MachineCode compile(const ir::Loops& loops, const Isa& isa) = 0;
  virtual ObjectCode object(const ir::Loops& loops, const Isa& isa) = 0;
  virtual std::string source(const ir::Loops& loops, const Isa& isa) = 0;
  virtual std::string assembly(const ir::Loops& loops, const Isa& isa) = 0;
};

// Throws DeviceError if the module cannot be loaded.
Compiler& compiler();
// Tells the module's builds apart, without loading it. Empty if it is not there.
const std::string& compiler_build();

}  // namespace sinter::cpu

// The module's one export. It is called once, and its result is never destroyed.
extern "C" SINTER_API sinter::cpu::Compiler* sinter_make_compiler();
