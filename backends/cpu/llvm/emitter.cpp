#include "backends/cpu/llvm/emitter.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace sinter::cpu {

Emitter::Emitter(llvm::Function& function, const Isa& isa)
    : IRBuilder(function.getContext()), function_(function), isa_(isa) {
  SetInsertPoint(new_block("entry"));
}

llvm::Type* Emitter::type(ir::Type type) {
  llvm::Type* element = getIntNTy(type.dtype == DType::bool_ ? 1 : ir::bits_of(type.dtype));
  if (type.dtype == DType::float32) element = getFloatTy();
  if (type.dtype == DType::float64) element = getDoubleTy();
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

llvm::Constant* Emitter::constant(ir::Type type, std::uint64_t bits) {
  llvm::Type* const element = this->type({type.dtype});
  llvm::Value* const scalar = CreateBitCast(getIntN(element->getScalarSizeInBits(), bits), element);
  return llvm::cast<llvm::Constant>(splat(scalar, type.lanes));
}

llvm::Constant* Emitter::lane_numbers(ir::Type type) {
  llvm::SmallVector<llvm::Constant*> numbers;
  for (int lane = 0; lane < type.lanes; ++lane) numbers.push_back(constant({type.dtype}, lane));
  return type.lanes == 1 ? numbers[0] : llvm::ConstantVector::get(numbers);
}

llvm::Value* Emitter::splat(llvm::Value* scalar, int lanes) {
  return lanes == 1 || scalar->getType()->isVectorTy() ? scalar : CreateVectorSplat(lanes, scalar);
}

llvm::Value* Emitter::extract(llvm::Value* value, llvm::Value* lane) {
  return value->getType()->isVectorTy() ? CreateExtractElement(value, lane) : value;
}

llvm::Value* Emitter::mask_bits(llvm::Value* mask) {
  return CreateBitCast(mask, getIntNTy(mask->getType()->getPrimitiveSizeInBits()));
}

llvm::Value* Emitter::first_lane(llvm::Value* bits) {
  return CreateZExtOrTrunc(CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, getTrue()), getInt64Ty());
}

// The fence takes only floats, in whole registers, and costs no instruction.
llvm::Value* Emitter::opaque(llvm::Value* vector) {
  const unsigned bits = vector->getType()->getPrimitiveSizeInBits();
  if (bits < 128 || llvm::isa<llvm::Constant>(vector)) return vector;
  llvm::Type* const floats = llvm::FixedVectorType::get(getFloatTy(), bits / 32);
  return CreateBitCast(CreateArithmeticFence(CreateBitCast(vector, floats), floats), vector->getType());
}

llvm::AllocaInst* Emitter::slot(llvm::Type* type, unsigned number) {
  llvm::AllocaInst*& slot = slots_[{type, number}];
  if (slot == nullptr) {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
    slot->setAlignment(llvm::Align(module().getDataLayout().getTypeStoreSize(type)));
  }
  return slot;
}

llvm::BasicBlock* Emitter::new_block(const char* name) {
  return llvm::BasicBlock::Create(getContext(), name, &function_);
}

llvm::Value* Emitter::if_else(llvm::Value* condition, Odds odds, Branch if_true, Branch if_false) {
  llvm::BasicBlock* const then = new_block("then");
  llvm::BasicBlock* const otherwise = new_block("else");
  llvm::BasicBlock* const join = new_block("join");
  CreateCondBr(condition, then, otherwise,
               odds == Odds::rarely ? llvm::MDBuilder(getContext()).createUnlikelyBranchWeights() : nullptr);

  const auto emit = [&](llvm::BasicBlock* start, Branch branch) {
    SetInsertPoint(start);
    llvm::Value* const value = branch();
    return std::pair{value, CreateBr(join)->getParent()};
  };
  const auto [true_value, true_end] = emit(then, if_true);
  const auto [false_value, false_end] = emit(otherwise, if_false);
  SetInsertPoint(join);
  if (true_value == nullptr) return nullptr;
  llvm::PHINode* const result = CreatePHI(true_value->getType(), 2);
  result->addIncoming(true_value, true_end);
  result->addIncoming(false_value, false_end);
  return result;
}

}  // namespace sinter::cpu
