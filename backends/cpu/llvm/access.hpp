// Loads and stores under masks. Where the processor has no instruction for one, LLVM would branch on every
// lane; here the lanes that are off go to harmless memory instead.
#pragma once

#include "backends/cpu/llvm/emitter.hpp"

namespace sinter::cpu {

struct Access {
  const ir::Instr& instr;
  llvm::Type* element;
  llvm::Value* buffer;  // a pointer to element 0
  llvm::Value* offset;
  llvm::Value* displacement;
  llvm::Value* mask;
};

llvm::Value* emit_load(Emitter& emit, const Access& access);
void emit_store(Emitter& emit, const Access& access, llvm::Value* value);
void emit_prefetch(Emitter& emit, const Access& access);

}  // namespace sinter::cpu
