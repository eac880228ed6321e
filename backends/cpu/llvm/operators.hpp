// The scalar operators as LLVM instructions, none of which may be reassociated or contracted.
#pragma once

#include "backends/cpu/llvm/emitter.hpp"

namespace sinter::cpu {

// `from` is the dtype of the first operand.
llvm::Value* emit_op(Emitter& emit, ir::Op op, DType from, ir::Type result,
                     llvm::ArrayRef<llvm::Value*> operands);

// As Code::patch.
llvm::Value* emit_patch(Emitter& emit, ir::Op op, llvm::Value* value, llvm::Value* condition,
                        llvm::ArrayRef<llvm::Value*> operands);

}  // namespace sinter::cpu
