// An IRBuilder that knows sinter's types, and the few shapes of control flow that kernels need.
#pragma once

#include "backends/cpu/isa.hpp"
#include "ir/loops.hpp"

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <utility>

namespace sinter::cpu {

class Emitter : public llvm::IRBuilder<> {
 public:
  // Starts at the function's entry, which it creates.
  Emitter(llvm::Function& function, const Isa& isa);

  const Isa& isa() const { return isa_; }
  llvm::Module& module() const { return *function_.getParent(); }

  // Narrow floats are 16-bit integers, since LLVM would convert them with library calls.
  llvm::Type* type(ir::Type type);
  llvm::Constant* constant(ir::Type type, std::uint64_t bits);
  llvm::Constant* lane_numbers(ir::Type type);

  // These let a scalar stand for a vector of one lane.
  llvm::Value* splat(llvm::Value* scalar, int lanes);
  llvm::Value* extract(llvm::Value* value, llvm::Value* lane);
  // An integer with one bit for each lane.
  llvm::Value* mask_bits(llvm::Value* mask);
  // The lowest set bit's position.
  llvm::Value* first_lane(llvm::Value* bits);

  // The same vector, which LLVM cannot see through to how it was made.
  llvm::Value* opaque(llvm::Value* vector);

  // Stack memory for a moment's use, aligned to its size. The same arguments give the same memory.
  llvm::AllocaInst* slot(llvm::Type* type, unsigned number = 0);

  llvm::BasicBlock* new_block(const char* name);

  enum class Odds : std::uint8_t { even, rarely };
  // Returns a value, or null.
  using Branch = llvm::function_ref<llvm::Value*()>;
  // Emits both branches and joins them. The result is that of the one taken.
  llvm::Value* if_else(llvm::Value* condition, Odds odds, Branch if_true, Branch if_false);

 private:
  llvm::Function& function_;
  const Isa& isa_;
  std::map<std::pair<llvm::Type*, unsigned>, llvm::AllocaInst*> slots_;
};

}  // namespace sinter::cpu
