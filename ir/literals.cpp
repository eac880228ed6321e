#include "ir/literals.hpp"

#include "ir/host_code.hpp"

namespace sinter::ir {
namespace {

// The constant that an instruction is, or is a splat of. Bool ones are masks, and decide what code is
// printed.
const Instr* literal_in(const Loops& loops, InstrId id) {
  const Instr& instr = loops.instrs[id];
  if (instr.code == Code::splat) return literal_in(loops, instr.operands[0]);
  return instr.code == Code::constant && instr.type.dtype != DType::bool_ ? &instr : nullptr;
}

bool takes_bounds(const Instr& user, const Instr& constant) {
  const bool limits =
      user.code == Code::op && (user.op == Op::min || user.op == Op::max || user.op == Op::le);
  return is_integer(constant.type.dtype) && (limits || user.code == Code::loop);
}

}  // namespace

// Each use counts separately, so that two numbers which happen to be equal do not change the structure.
Skeleton skeleton_of(const Loops& loops) {
  Skeleton skeleton;
  Key& key = skeleton.structure;
  key = {loops.words, loops.threads, loops.cluster, std::ssize(loops.buffers)};
  for (const LoopBuffer& buffer : loops.buffers)
    key.insert(key.end(), {static_cast<int>(buffer.space) | static_cast<int>(buffer.dtype) << 8 |
                               int{buffer.written} << 16,
                           buffer.word_or_count});

  key.push_back(loops.product ? 1 : 0);
  if (loops.product)
    for_each_member(*loops.product, [&](auto member) { key.push_back(static_cast<int>(member)); });

  key.push_back(loops.host_kernel ? -1 : std::ssize(loops.functions));
  for (const auto& function : loops.functions) skeleton.definitions.push_back(function->id);
  if (loops.host_kernel) {
    skeleton.definitions.push_back(loops.host_kernel->id);
    loops.host_kernel->append_to(key);
    key.insert(key.end(), loops.host_kernel->block.begin(), loops.host_kernel->block.end());
  }

  std::vector<std::int64_t> numbers;
  std::int64_t next = 0;
  for (InstrId id = 0; id < std::ssize(loops.instrs); ++id) {
    const Instr& instr = loops.instrs[id];
    const bool is_literal = literal_in(loops, id) != nullptr;
    numbers.push_back(is_literal ? -(instr.type.lanes << 8 | static_cast<int>(instr.type.dtype)) : next++);
    if (is_literal) continue;
    key.push_back(static_cast<int>(instr.code) | static_cast<int>(instr.op) << 6 |
                  static_cast<int>(instr.type.dtype) << 14 | int{instr.streaming} << 20 |
                  instr.type.lanes << 21 | std::ssize(instr.operands) << 32);
    if (instr.code != Code::op)
      key.insert(key.end(), {static_cast<std::int64_t>(instr.immediate), instr.buffer, instr.alignment});
    key.insert(key.end(), instr.picks.begin(), instr.picks.end());
    for (const InstrId operand : instr.operands) {
      key.push_back(numbers[operand]);
      if (const Instr* literal = literal_in(loops, operand))
        skeleton.literals.push_back({literal->immediate, takes_bounds(instr, *literal)});
    }
  }
  return skeleton;
}

Loops lift_literals(const Loops& loops, const std::vector<bool>& chosen) {
  Loops lifted = loops;
  // The new arguments go in front, outside every loop. Until their count is known, they have negative ids.
  std::vector<Instr> front;
  auto is_chosen = chosen.begin();
  for (InstrId id = 0; id < std::ssize(loops.instrs); ++id) {
    if (literal_in(loops, id) != nullptr) continue;
    for (InstrId& operand : lifted.instrs[id].operands) {
      if (literal_in(loops, operand) == nullptr || !*is_chosen++) continue;
      const Type type = loops.instrs[operand].type;
      front.push_back({.code = Code::argument,
                       .type = {type.dtype},
                       .immediate = static_cast<std::uint64_t>(lifted.words++)});
      if (type.lanes > 1)
        front.push_back(
            {.code = Code::splat, .type = type, .operands = {static_cast<InstrId>(front.size() - 1)}});
      operand = -static_cast<InstrId>(front.size());
    }
  }
  for (Instr& instr : lifted.instrs)
    for (InstrId& operand : instr.operands)
      operand = operand < 0 ? -operand - 1 : operand + static_cast<InstrId>(front.size());
  lifted.instrs.insert(lifted.instrs.begin(), front.begin(), front.end());
  return lifted;
}

}  // namespace sinter::ir
