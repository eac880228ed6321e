#include "backends/cpu/llvm/printer.hpp"

#include "backends/cpu/compiler.hpp"
#include "backends/cpu/llvm/access.hpp"
#include "backends/cpu/llvm/emitter.hpp"
#include "backends/cpu/llvm/operators.hpp"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace sinter::cpu {
namespace {

using ir::Code;
using ir::Instr;
using ir::InstrId;
using llvm::BasicBlock;
using llvm::Value;

llvm::Function& declare_kernel(llvm::Module& module, const Isa& isa) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* const pointer = types.getPtrTy();
  auto* const type =
      llvm::FunctionType::get(types.getVoidTy(), {pointer, types.getInt32Ty(), pointer, pointer}, false);
  llvm::Function& function =
      *llvm::Function::Create(type, llvm::Function::ExternalLinkage, kernel_name, module);
  for (unsigned i = 0; const char* name : {"words", "block", "scratch", "fault"})
    function.getArg(i++)->setName(name);
  function.setDoesNotThrow();
  // Or else LLVM halves 512-bit vectors on some processors.
  function.addFnAttr("prefer-vector-width", std::to_string(8 * isa.unit.bytes));
  return function;
}

// A loop with this many does little but arithmetic, as fast as instructions can be fetched.
constexpr std::size_t many_carries = 4;

void start_at_cache_line(llvm::Instruction& repeat) {
  llvm::IRBuilder<> types(repeat.getContext());
  llvm::Metadata* const alignment =
      llvm::MDNode::get(types.getContext(), {llvm::MDString::get(types.getContext(), "llvm.loop.align"),
                                             llvm::ConstantAsMetadata::get(types.getInt32(64))});
  llvm::MDNode* const loop = llvm::MDNode::getDistinct(types.getContext(), {nullptr, alignment});
  loop->replaceOperandWith(0, loop);
  repeat.setMetadata(llvm::LLVMContext::MD_loop, loop);
}

class Printer {
 public:
  Printer(llvm::Function& function, const ir::Loops& loops, const Isa& isa)
      : emit_(function, isa),
        loops_(loops),
        words_(function.getArg(0)),
        block_(function.getArg(1)),
        scratch_(function.getArg(2)),
        fault_(function.getArg(3)),
        values_(loops.instrs.size()) {}

  std::int64_t print() {
    ensure(loops_.threads == 1 && loops_.cluster == 1, "a CPU kernel's block has several threads");
    const std::int64_t scratch_bytes = locate_buffers();
    for (InstrId id = 0; id < std::ssize(loops_.instrs); ++id) print(id);
    emit_.CreateRetVoid();
    return scratch_bytes;
  }

 private:
  // Without mask registers, LLVM packs a vector of bools into the narrowest lanes it can whenever it leaves
  // a basic block, and unpacks it again at each use. So those travel as integers, of all ones or all zeros.
  struct Printed {
    Value* value = nullptr;    // good in its own basic block
    Value* lasting = nullptr;  // good everywhere; made when first needed
    unsigned mask_width = 0;   // of `lasting`'s lanes, or 0 if the value needs no other form
  };

  struct OpenLoop {
    BasicBlock* before;
    BasicBlock* body;
    BasicBlock* after;
    Value* end;
  };

  std::int64_t locate_buffers() {
    std::int64_t scratch_bytes = 0;
    for (const ir::LoopBuffer& buffer : loops_.buffers) {
      if (buffer.space == ir::Space::global) {
        buffers_.push_back(word(emit_.getPtrTy(), buffer.word_or_count));
      } else {
        buffers_.push_back(emit_.CreateConstGEP1_64(emit_.getInt8Ty(), scratch_, scratch_bytes));
        scratch_bytes += round_up(buffer.word_or_count * ir::bytes_of(buffer.dtype), scratch_alignment);
      }
    }
    return scratch_bytes;
  }

  Value* word(llvm::Type* type, std::uint64_t number) {
    if (type->isIntegerTy(1)) return emit_.CreateIsNotNull(word(emit_.getInt8Ty(), number));
    return emit_.CreateLoad(type, emit_.CreateConstGEP1_64(emit_.getInt64Ty(), words_, number));
  }

  void print(InstrId id) {
    const Instr& instr = loops_.instrs[id];
    switch (instr.code) {
      case Code::loop: return open_loop(id);
      case Code::end_loop: return close_loop(instr);
      case Code::carry: return;  // printed with its loop
      case Code::result: values_[id] = values_[instr.operands[0]]; return;
      case Code::store: return emit_store(emit_, access(instr), value(instr.operands[3]));
      case Code::prefetch: return emit_prefetch(emit_, access(instr));
      case Code::fault: return report_fault(instr);
      default: break;
    }
    Printed& printed = values_[id];
    printed.mask_width = mask_width(instr);
    if (printed.mask_width != 0 && combines_masks(instr)) {
      printed.lasting = combine_masks(instr, printed.mask_width);
    } else {
      printed.value = compute(instr);
    }
  }

  // LLVM would pack these too. The negation of a comparison is better left to it.
  bool combines_masks(const Instr& instr) const {
    return instr.code == Code::op && info(instr.op).rule == ir::TypeRule::bits &&
           (instr.op != ir::Op::bit_not || values_[instr.operands[0]].value == nullptr);
  }

  Value* combine_masks(const Instr& instr, unsigned width) {
    llvm::SmallVector<Value*> operands;
    for (const InstrId operand : instr.operands) operands.push_back(wide_mask(operand, width));
    return emit_op(emit_, instr.op, DType::bool_, instr.type, operands);
  }

  Value* wide_mask(InstrId id, unsigned width) {
    if (const Instr& instr = loops_.instrs[id]; instr.code == Code::splat)
      return emit_.opaque(emit_.splat(lasting_form(value(instr.operands[0]), width), instr.type.lanes));
    Value* const bools = value(id);
    Value* const lasting = values_[id].lasting;
    return lasting != nullptr ? emit_.CreateSExtOrTrunc(lasting, bools->getType()->getWithNewBitWidth(width))
                              : emit_.opaque(lasting_form(bools, width));
  }

  // One condition for all lanes is spread at the width of what it chooses.
  bool selects_whole_vector(const Instr& instr) const {
    return instr.code == Code::op && instr.op == ir::Op::select && instr.type.dtype != DType::bool_ &&
           loops_.instrs[instr.operands[0]].code == Code::splat && values_[instr.operands[0]].mask_width != 0;
  }

  Value* compute(const Instr& instr) {
    if (instr.code == Code::load) return emit_load(emit_, access(instr));
    llvm::SmallVector<Value*> operands;
    for (const InstrId operand : instr.operands) operands.push_back(value(operand));
    if (selects_whole_vector(instr))
      operands[0] = emit_.CreateIsNeg(wide_mask(instr.operands[0], ir::bits_of(instr.type.dtype)));
    switch (instr.code) {
      case Code::constant: return emit_.constant(instr.type, instr.immediate);
      case Code::argument: return word(emit_.type(instr.type), instr.immediate);
      case Code::block: return block_;
      case Code::thread: return emit_.getInt32(0);
      case Code::lane: return emit_.lane_numbers(instr.type);
      case Code::splat: return emit_.splat(operands[0], instr.type.lanes);
      case Code::op: return emit_op(emit_, instr.op, type_of(instr.operands[0]).dtype, instr.type, operands);
      case Code::shuffle: return shuffle(instr, operands.front(), operands.back());
      case Code::patch:
        return emit_patch(emit_, instr.op, operands[0], operands[1], llvm::ArrayRef(operands).drop_front(2));
      default: internal_error("a CPU kernel has an instruction that only a GPU can run");
    }
  }

  ir::Type type_of(InstrId id) const { return loops_.instrs[id].type; }

  // The width of what was compared, where that is known, since the comparison gives that for nothing.
  unsigned mask_width(const Instr& instr) const {
    const Isa& isa = emit_.isa();
    if (instr.type.dtype != DType::bool_ || instr.type.lanes == 1 || isa.masking == Masking::registers)
      return 0;
    if (instr.code == Code::op && info(instr.op).rule == ir::TypeRule::compare) {
      return ir::bits_of(type_of(instr.operands[0]).dtype);
    }
    if (instr.code == Code::op) {
      for (const InstrId operand : instr.operands)
        if (values_[operand].mask_width != 0 && loops_.instrs[operand].code != Code::splat)
          return values_[operand].mask_width;
    }
    return std::clamp(8 * isa.unit.bytes / instr.type.lanes, 8, 64);
  }

  // In the form that instructions take, at the current position.
  Value* value(InstrId id) {
    Printed& printed = values_[id];
    ensure(printed.value != nullptr || printed.lasting != nullptr,
           "an instruction is used before it has a value");
    if (printed.mask_width == 0) return printed.value != nullptr ? printed.value : printed.lasting;

    if (printed.value != nullptr) {
      auto* const definition = llvm::dyn_cast<llvm::Instruction>(printed.value);
      if (definition == nullptr || definition->getParent() == emit_.GetInsertBlock()) return printed.value;
      if (printed.lasting == nullptr) {
        const llvm::IRBuilderBase::InsertPointGuard guard(emit_);
        emit_.SetInsertPoint(definition->getParent()->getTerminator());
        printed.lasting = lasting_form(printed.value, printed.mask_width);
      }
    }
    return emit_.CreateIsNeg(printed.lasting);
  }

  Value* lasting_form(Value* value, unsigned mask_width) {
    return mask_width == 0 ? value
                           : emit_.CreateSExt(value, value->getType()->getWithNewBitWidth(mask_width));
  }

  Value* shuffle(const Instr& instr, Value* a, Value* b) {
    const int lanes = type_of(instr.operands[0]).lanes;
    const auto pick = [&](int i) { return emit_.extract(i < lanes ? a : b, emit_.getInt32(i % lanes)); };
    if (instr.type.lanes == 1) return pick(instr.picks[0]);
    if (lanes > 1) return emit_.CreateShuffleVector(a, b, instr.picks);
    return emit_.CreateShuffleVector(emit_.CreateInsertElement(emit_.splat(a, 2), b, 1), instr.picks);
  }

  Access access(const Instr& instr) {
    return {.instr = instr,
            .element = emit_.type({loops_.buffers[instr.buffer].dtype}),
            .buffer = buffers_[instr.buffer],
            .offset = value(instr.operands[0]),
            .displacement = value(instr.operands[1]),
            .mask = value(instr.operands[2])};
  }

  // The counter and the carries are phis at the top of the body, and the test is at the bottom.
  void open_loop(InstrId loop) {
    InstrId last = loop;
    while (loops_.instrs[last + 1].code == Code::carry) ++last;
    llvm::SmallVector<Value*> initial;
    for (InstrId id = loop; id <= last; ++id) {
      values_[id].mask_width = mask_width(loops_.instrs[id]);
      initial.push_back(lasting_form(value(loops_.instrs[id].operands[0]), values_[id].mask_width));
    }

    const OpenLoop open{.before = emit_.GetInsertBlock(),
                        .body = emit_.new_block("loop"),
                        .after = emit_.new_block("after"),
                        .end = value(loops_.instrs[loop].operands[1])};
    emit_.CreateCondBr(emit_.CreateICmpSLT(initial[0], open.end), open.body, open.after);
    emit_.SetInsertPoint(open.body);
    for (InstrId id = loop; id <= last; ++id) {
      llvm::PHINode* const variable = emit_.CreatePHI(initial[id - loop]->getType(), 2);
      variable->addIncoming(initial[id - loop], open.before);
      values_[id].lasting = variable;
    }
    open_loops_.push_back(open);
  }

  // From here on each carry stands for its final value.
  void close_loop(const Instr& instr) {
    const OpenLoop open = open_loops_.pop_back_val();
    const InstrId loop = instr.operands[0];
    Value* const counter = value(loop);
    llvm::SmallVector<Value*> next{
        emit_.CreateNSWAdd(counter, llvm::ConstantInt::get(counter->getType(), 1))};
    for (std::size_t i = 1; i < instr.operands.size(); ++i) {
      next.push_back(lasting_form(value(instr.operands[i]), values_[loop + i].mask_width));
    }

    BasicBlock* const bottom = emit_.GetInsertBlock();
    auto* const repeat = emit_.CreateCondBr(emit_.CreateICmpSLT(next[0], open.end), open.body, open.after);
    if (bottom == open.body && next.size() > many_carries) start_at_cache_line(*repeat);
    open.after->moveAfter(bottom);
    emit_.SetInsertPoint(open.after);
    for (std::size_t i = 0; i < next.size(); ++i) {
      auto* const variable = llvm::cast<llvm::PHINode>(values_[loop + i].lasting);
      variable->addIncoming(next[i], bottom);
      if (i == 0) continue;
      llvm::PHINode* const result = emit_.CreatePHI(variable->getType(), 2);
      result->addIncoming(variable->getIncomingValue(0), open.before);
      result->addIncoming(next[i], bottom);
      values_[loop + i].lasting = result;
    }
  }

  void report_fault(const Instr& instr) {
    const auto field = [&](std::size_t offset) {
      return emit_.CreateConstGEP1_64(emit_.getInt8Ty(), fault_, offset);
    };
    const auto nothing = [] { return nullptr; };
    Value* const bits = emit_.mask_bits(value(instr.operands[0]));
    const auto record = [&] {
      Value* const lane = emit_.first_lane(bits);
      emit_.CreateStore(emit_.getInt64(instr.immediate), field(offsetof(runtime::Fault, kind)));
      emit_.CreateStore(emit_.extract(value(instr.operands[1]), lane),
                        field(offsetof(runtime::Fault, value)));
      emit_.CreateStore(emit_.extract(value(instr.operands[2]), lane),
                        field(offsetof(runtime::Fault, limit)));
      return nullptr;
    };
    const auto record_if_first = [&] {
      Value* const kind = emit_.CreateLoad(emit_.getInt64Ty(), field(offsetof(runtime::Fault, kind)));
      return emit_.if_else(emit_.CreateIsNull(kind), Emitter::Odds::even, record, nothing);
    };
    emit_.if_else(emit_.CreateIsNotNull(bits), Emitter::Odds::rarely, record_if_first, nothing);
  }

  Emitter emit_;
  const ir::Loops& loops_;
  Value* words_;
  Value* block_;
  Value* scratch_;
  Value* fault_;
  std::vector<Value*> buffers_;
  std::vector<Printed> values_;
  llvm::SmallVector<OpenLoop> open_loops_;
};

}  // namespace

std::int64_t print_kernel(llvm::Module& module, const ir::Loops& loops, const Isa& isa) {
  return Printer(declare_kernel(module, isa), loops, isa).print();
}

}  // namespace sinter::cpu
