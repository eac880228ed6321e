#include "backends/cpu/llvm/access.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace sinter::cpu {
namespace {

using llvm::Value;
using llvm::PatternMatch::m_AllOnes;
using llvm::PatternMatch::m_Zero;

// One load or store, and the ways to make it.
class Accessor : private Access {
 public:
  Accessor(Emitter& emit, const Access& access)
      : Access(access),
        emit_(emit),
        type_(emit.type(instr.type)),
        lanes_(instr.type.lanes),
        element_bytes_(ir::bytes_of(instr.type.dtype)) {}

  Value* load() {
    if (is_scattered()) {
      if (!has_instruction()) return load_lanes();
      return emit_.CreateMaskedGather(type_, address(offset), alignment(), emit_.splat(mask, lanes_), zero());
    }
    if (is_unmasked()) return load_whole(address(offset));
    if (!mask->getType()->isVectorTy()) return load_whole(choose(mask, address(offset), zeros_in_memory()));
    if (has_instruction()) return emit_.CreateMaskedLoad(type_, address(offset), alignment(), mask, zero());
    if (llvm::isa<llvm::Constant>(mask)) return load_known_lanes();
    return emit_.if_else(
        all_lanes_on(), Emitter::Odds::even, [&] { return load_whole(address(offset)); },
        [&] {
          return emit_.if_else(
              all_lanes_off(), Emitter::Odds::even, [&] { return zero(); }, [&] { return load_lanes(); });
        });
  }

  void store(Value* value) {
    if (is_scattered() && has_instruction()) {
      emit_.CreateMaskedScatter(value, address(offset), alignment(), emit_.splat(mask, lanes_));
    } else if (is_scattered()) {
      store_lanes(value);
    } else if (is_unmasked()) {
      store_whole(value, address(offset));
    } else if (!mask->getType()->isVectorTy()) {
      emit_.CreateAlignedStore(value, choose(mask, address(offset), emit_.slot(type_)), alignment());
    } else if (has_instruction()) {
      store_masked(value);
    } else {
      emit_.if_else(
          all_lanes_on(), Emitter::Odds::even, [&] { return store_whole(value, address(offset)); },
          [&] { return store_lanes(value); });
    }
  }

  void prefetch() {
    Value* const first = address(emit_.extract(offset, emit_.getInt64(0)));
    Value* const for_reading = emit_.getInt32(0);
    Value* const into_every_level = emit_.getInt32(3);
    Value* const as_data = emit_.getInt32(1);
    emit_.CreateIntrinsic(llvm::Intrinsic::prefetch, {emit_.getPtrTy()},
                          {first, for_reading, into_every_level, as_data});
  }

 private:
  bool is_scattered() const { return offset->getType()->isVectorTy(); }
  bool is_unmasked() const { return match(mask, m_AllOnes()); }

  // AVX2's gathers are left out: on many processors they are no faster than a load for each lane.
  bool has_instruction() const {
    const Masking masking = emit_.isa().masking;
    if (is_scattered()) return masking == Masking::registers && element_bytes_ >= 4 && lanes_ >= 4;
    return masking == Masking::registers || (masking == Masking::words && element_bytes_ >= 4);
  }

  // No more than the access's size, which is all that the stand-in for a masked access has.
  llvm::Align alignment() const {
    return llvm::Align(std::clamp(instr.alignment, 1, element_bytes_ * (is_scattered() ? 1 : lanes_)));
  }
  llvm::Align lane_alignment() const { return llvm::commonAlignment(alignment(), element_bytes_); }

  Value* widen(Value* index) { return emit_.CreateSExt(index, index->getType()->getWithNewBitWidth(64)); }
  Value* advance(Value* pointer, Value* index) {
    const bool stays = !index->getType()->isVectorTy() && match(index, m_Zero());
    return stays ? pointer : emit_.CreateGEP(element, pointer, widen(index));
  }
  Value* address(Value* index) { return advance(advance(buffer, displacement), index); }

  Value* all_lanes_on() { return emit_.CreateIsNull(emit_.CreateNot(emit_.mask_bits(mask))); }

  Value* all_lanes_off() { return emit_.CreateIsNull(emit_.mask_bits(mask)); }

  // Marked so that it stays a conditional move.
  Value* choose(Value* condition, Value* wanted, Value* stand_in) {
    auto* const choice = emit_.Insert(llvm::SelectInst::Create(condition, wanted, stand_in));
    choice->setMetadata(llvm::LLVMContext::MD_unpredictable,
                        llvm::MDBuilder(emit_.getContext()).createUnpredictable());
    return choice;
  }

  llvm::Constant* zero() const { return llvm::Constant::getNullValue(type_); }

  Value* zeros_in_memory() {
    const int bytes = element_bytes_ * lanes_;
    llvm::Type* const array = llvm::ArrayType::get(emit_.getInt8Ty(), bytes);
    auto* const zeros = llvm::cast<llvm::GlobalVariable>(
        emit_.module().getOrInsertGlobal("zeros" + std::to_string(bytes), array));
    zeros->setLinkage(llvm::GlobalValue::PrivateLinkage);
    zeros->setInitializer(llvm::Constant::getNullValue(array));
    zeros->setConstant(true);
    zeros->setAlignment(llvm::Align(bytes));
    return zeros;
  }

  Value* load_whole(Value* pointer) { return emit_.CreateAlignedLoad(type_, pointer, alignment()); }

  // Each stretch of lanes that are on is loaded in a few vectors.
  Value* load_known_lanes() {
    const auto is_on = [&](int lane) {
      return llvm::cast<llvm::Constant>(mask)->getAggregateElement(lane)->isOneValue();
    };
    Value* const start = address(offset);
    Value* result = zero();
    for (int first = 0; first < lanes_;) {
      int run = 0;
      while (first + run < lanes_ && is_on(first + run)) ++run;
      const auto count = static_cast<int>(std::bit_floor<unsigned>(run));
      if (count > 0) {
        Value* const piece = emit_.CreateAlignedLoad(llvm::FixedVectorType::get(element, count),
                                                     advance(start, emit_.getInt64(first)), lane_alignment());
        llvm::SmallVector<int> spread(lanes_, llvm::PoisonMaskElem), merged(lanes_);
        std::iota(merged.begin(), merged.end(), 0);
        for (int k = 0; k < count; ++k) {
          spread[first + k] = k;
          merged[first + k] += lanes_;
        }
        result = emit_.CreateShuffleVector(result, emit_.CreateShuffleVector(piece, spread), merged);
      }
      first += std::max(count, 1);
    }
    return result;
  }

  // Lanes that are off read element 0.
  Value* load_lanes() {
    Value* start = buffer;
    Value* indices = offset;
    if (is_unmasked()) {
      start = advance(buffer, displacement);
    } else {
      Value* const shift = emit_.splat(widen(displacement), lanes_);
      indices = emit_.CreateAdd(emit_.splat(widen(offset), lanes_), shift);
      if (!is_scattered()) indices = emit_.CreateAdd(indices, emit_.lane_numbers({DType::int64, lanes_}));
      indices = emit_.CreateSelect(mask, indices, llvm::Constant::getNullValue(indices->getType()));
    }
    Value* result = llvm::PoisonValue::get(type_);
    for (int lane = 0; lane < lanes_; ++lane) {
      Value* const pointer = advance(start, emit_.CreateExtractElement(indices, lane));
      result = emit_.CreateInsertElement(result, emit_.CreateAlignedLoad(element, pointer, lane_alignment()),
                                         lane);
    }
    return result;
  }

  std::nullptr_t store_whole(Value* value, Value* pointer) {
    llvm::StoreInst* const store = emit_.CreateAlignedStore(value, pointer, alignment());
    // With less alignment LLVM would stream it a word at a time.
    if (instr.streaming && instr.alignment >= std::min(element_bytes_ * lanes_, 16)) {
      store->setMetadata(
          llvm::LLVMContext::MD_nontemporal,
          llvm::MDNode::get(emit_.getContext(), llvm::ConstantAsMetadata::get(emit_.getInt32(1))));
    }
    return nullptr;
  }

  // With mask registers LLVM 22 merges a narrowing into the store. If it then finds that one lane alone is
  // on, it stores that lane at its old width, over its neighbours. So it is not shown the narrowing.
  void store_masked(Value* value) {
    Value* on = mask;
    if (emit_.isa().masking == Masking::registers && element->isIntegerTy() && element_bytes_ < 8) {
      llvm::SmallVector<int> padded(std::max(lanes_, 16 / element_bytes_), lanes_);
      std::iota(padded.begin(), padded.begin() + lanes_, 0);
      value = emit_.opaque(emit_.CreateShuffleVector(value, padded));
      on = emit_.CreateShuffleVector(mask, llvm::Constant::getNullValue(mask->getType()), padded);
    }
    emit_.CreateMaskedStore(value, address(offset), alignment(), on);
  }

  // Lanes that are off go to the stack.
  std::nullptr_t store_lanes(Value* value) {
    Value* const bits = emit_.mask_bits(emit_.splat(mask, lanes_));
    Value* const start = is_scattered() ? advance(buffer, displacement) : address(offset);
    for (int lane = 0; lane < lanes_; ++lane) {
      Value* pointer =
          advance(start, is_scattered() ? emit_.CreateExtractElement(offset, lane) : emit_.getInt64(lane));
      if (!is_unmasked()) {
        Value* const is_on =
            emit_.CreateIsNotNull(emit_.CreateAnd(bits, llvm::APInt::getOneBitSet(lanes_, lane)));
        pointer = choose(is_on, pointer, emit_.slot(element));
      }
      emit_.CreateAlignedStore(emit_.CreateExtractElement(value, lane), pointer, lane_alignment());
    }
    return nullptr;
  }

  Emitter& emit_;
  llvm::Type* type_;
  int lanes_;
  int element_bytes_;
};

}  // namespace

Value* emit_load(Emitter& emit, const Access& access) { return Accessor(emit, access).load(); }
void emit_store(Emitter& emit, const Access& access, Value* value) { Accessor(emit, access).store(value); }
void emit_prefetch(Emitter& emit, const Access& access) { Accessor(emit, access).prefetch(); }

}  // namespace sinter::cpu
