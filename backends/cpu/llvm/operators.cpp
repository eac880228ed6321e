#include "backends/cpu/llvm/operators.hpp"

#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <string>

namespace sinter::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using ir::Op;
using llvm::Value;
using Predicate = llvm::CmpInst::Predicate;

[[noreturn]] void reject(Op op, DType dtype) {
  internal_error("LLVM cannot be given " + std::string(info(op).name) + " of " +
                 std::string(ir::info(dtype).name));
}

// Gives b if it beats a, and NaN if either is. The first select is x86's own min or max, which already keeps
// a NaN in a. LLVM's `minimum` and `maximum` would spend as much again on ordering the two zeros.
Value* float_extreme(Emitter& emit, Predicate beats, Value* a, Value* b) {
  using namespace llvm::PatternMatch;
  if (match(a, m_NonNaN()) && match(a, m_NonZeroFP())) std::swap(a, b);
  Value* const best = emit.CreateSelect(emit.CreateFCmp(beats, b, a), b, a);
  if (match(b, m_NonNaN())) return best;
  // All ones is a NaN, and choosing it takes only an `or`.
  return emit.CreateSelect(emit.CreateFCmpUNO(b, b), llvm::Constant::getAllOnesValue(b->getType()), best);
}

Value* float_op(Emitter& emit, Op op, DType dtype, llvm::ArrayRef<Value*> operands) {
  Value* const a = operands.front();
  Value* const b = operands.back();
  const auto call = [&](intrinsic::ID id) { return emit.CreateIntrinsic(id, {a->getType()}, operands); };
  switch (op) {
    case Op::add: return emit.CreateFAdd(a, b);
    case Op::sub: return emit.CreateFSub(a, b);
    case Op::mul: return emit.CreateFMul(a, b);
    case Op::div: return emit.CreateFDiv(a, b);
    case Op::mad: return call(intrinsic::fmuladd);
    case Op::neg: return emit.CreateFNeg(a);
    case Op::abs: return call(intrinsic::fabs);
    case Op::min: return float_extreme(emit, Predicate::FCMP_OLT, a, b);
    case Op::max: return float_extreme(emit, Predicate::FCMP_OGT, a, b);
    case Op::copysign: return call(intrinsic::copysign);
    case Op::eq: return emit.CreateFCmpOEQ(a, b);
    case Op::ne: return emit.CreateFCmpUNE(a, b);
    case Op::lt: return emit.CreateFCmpOLT(a, b);
    case Op::le: return emit.CreateFCmpOLE(a, b);
    case Op::floor: return call(intrinsic::floor);
    case Op::ceil: return call(intrinsic::ceil);
    case Op::round: return call(intrinsic::roundeven);
    case Op::trunc: return call(intrinsic::trunc);
    case Op::sqrt: return call(intrinsic::sqrt);
    default: reject(op, dtype);
  }
}

Value* integer_op(Emitter& emit, Op op, DType dtype, Value* a, Value* b) {
  const bool is_signed = ir::is_signed(dtype);
  switch (op) {
    case Op::add: return emit.CreateAdd(a, b);
    case Op::sub: return emit.CreateSub(a, b);
    case Op::mul: return emit.CreateMul(a, b);
    case Op::div: return is_signed ? emit.CreateSDiv(a, b) : emit.CreateUDiv(a, b);
    case Op::rem: return is_signed ? emit.CreateSRem(a, b) : emit.CreateURem(a, b);
    case Op::neg: return emit.CreateNeg(a);
    case Op::abs: return is_signed ? emit.CreateBinaryIntrinsic(intrinsic::abs, a, emit.getFalse()) : a;
    case Op::min: return emit.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::max: return emit.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::bit_not: return emit.CreateNot(a);
    case Op::bit_and: return emit.CreateAnd(a, b);
    case Op::bit_or: return emit.CreateOr(a, b);
    case Op::bit_xor: return emit.CreateXor(a, b);
    case Op::shl: return emit.CreateShl(a, b);
    case Op::shr: return is_signed ? emit.CreateAShr(a, b) : emit.CreateLShr(a, b);
    case Op::eq: return emit.CreateICmpEQ(a, b);
    case Op::ne: return emit.CreateICmpNE(a, b);
    case Op::lt: return is_signed ? emit.CreateICmpSLT(a, b) : emit.CreateICmpULT(a, b);
    case Op::le: return is_signed ? emit.CreateICmpSLE(a, b) : emit.CreateICmpULE(a, b);
    default: reject(op, dtype);
  }
}

Value* cast(Emitter& emit, Value* value, DType from, ir::Type to) {
  llvm::Type* const type = emit.type(to);
  if (ir::is_narrow_float(from) || ir::is_narrow_float(to.dtype)) {
    llvm::Type* const half = type->getWithNewType(emit.getHalfTy());
    ensure(emit.isa().math.float16_conversions, "a narrow float cast was not expanded");
    if (from == DType::float16 && to.dtype == DType::float32) {
      return emit.CreateFPExt(emit.CreateBitCast(value, half), type);
    }
    if (from != DType::float32 || to.dtype != DType::float16) reject(Op::cast, from);
    // Unfenced, LLVM may move the rounding up to a double, and call a function that the C library lacks.
    Value* const fenced = emit.CreateArithmeticFence(value, value->getType());
    return emit.CreateBitCast(emit.CreateFPTrunc(fenced, half), type);
  }
  const auto opcode =
      llvm::CastInst::getCastOpcode(value, ir::is_signed(from), type, ir::is_signed(to.dtype));
  return emit.CreateCast(opcode, value, type);
}

llvm::FunctionCallee libm_function(Emitter& emit, Op op, llvm::Type* type) {
  const std::string name =
      std::string(op == Op::rem ? "fmod" : info(op).name) + (type->isFloatTy() ? "f" : "");
  const llvm::SmallVector<llvm::Type*> parameters(info(op).arity, type);
  return emit.module().getOrInsertFunction(name, llvm::FunctionType::get(type, parameters, false));
}

// A loop over the set bits, through memory, so that the rare case takes little code.
Value* call_for_lanes(Emitter& emit, Op op, Value* value, Value* bits, llvm::ArrayRef<Value*> operands) {
  llvm::Type* const type = value->getType();
  llvm::Type* const element = type->getScalarType();
  llvm::AllocaInst* const results = emit.slot(type, operands.size());
  emit.CreateStore(value, results);
  for (unsigned i = 0; i < operands.size(); ++i) emit.CreateStore(operands[i], emit.slot(type, i));

  llvm::BasicBlock* const before = emit.GetInsertBlock();
  llvm::BasicBlock* const each = emit.new_block("patch");
  llvm::BasicBlock* const after = emit.new_block("patched");
  emit.CreateBr(each);
  emit.SetInsertPoint(each);
  llvm::PHINode* const left = emit.CreatePHI(bits->getType(), 2);
  Value* const lane = emit.first_lane(left);
  llvm::SmallVector<Value*> arguments;
  for (unsigned i = 0; i < operands.size(); ++i) {
    arguments.push_back(emit.CreateLoad(element, emit.CreateGEP(element, emit.slot(type, i), lane)));
  }
  emit.CreateStore(emit.CreateCall(libm_function(emit, op, element), arguments),
                   emit.CreateGEP(element, results, lane));
  Value* const rest = emit.CreateAnd(left, emit.CreateSub(left, llvm::ConstantInt::get(left->getType(), 1)));
  left->addIncoming(bits, before);
  left->addIncoming(rest, each);
  emit.CreateCondBr(emit.CreateIsNotNull(rest), each, after);

  emit.SetInsertPoint(after);
  return emit.CreateLoad(type, results);
}

}  // namespace

Value* emit_op(Emitter& emit, Op op, DType from, ir::Type result, llvm::ArrayRef<Value*> operands) {
  if (op == Op::select) return emit.CreateSelect(operands[0], operands[1], operands[2]);
  if (op == Op::bitcast) return emit.CreateBitCast(operands[0], emit.type(result));
  if (op == Op::cast) return cast(emit, operands[0], from, result);
  if (ir::is_narrow_float(from)) reject(op, from);
  if (ir::is_float(from)) return float_op(emit, op, from, operands);
  return integer_op(emit, op, from, operands.front(), operands.back());
}

Value* emit_patch(Emitter& emit, Op op, Value* value, Value* condition, llvm::ArrayRef<Value*> operands) {
  Value* const bits = emit.mask_bits(condition);
  return emit.if_else(
      emit.CreateIsNotNull(bits), Emitter::Odds::rarely,
      [&] { return call_for_lanes(emit, op, value, bits, operands); }, [&] { return value; });
}

}  // namespace sinter::cpu
