#include "ir/literals.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// Bool constants are masks, which decide what code is printed.
bool is_literal(const Instr& instr) {
  return instr.code == Code::constant && instr.type.dtype != DType::bool_;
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

  std::vector<std::int64_t> numbers;
  std::int64_t next = 0;
  for (const Instr& instr : loops.instrs) {
    numbers.push_back(is_literal(instr) ? -1 - static_cast<int>(instr.type.dtype) : next++);
    if (is_literal(instr)) continue;
    key.push_back(static_cast<int>(instr.code) | static_cast<int>(instr.op) << 6 |
                  static_cast<int>(instr.type.dtype) << 14 | int{instr.streaming} << 20 |
                  instr.type.lanes << 21 | std::ssize(instr.operands) << 32);
    if (instr.code != Code::op)
      key.insert(key.end(), {static_cast<std::int64_t>(instr.immediate), instr.buffer, instr.alignment});
    key.insert(key.end(), instr.picks.begin(), instr.picks.end());
    for (const InstrId operand : instr.operands) {
      key.push_back(numbers[operand]);
      if (const Instr& source = loops.instrs[operand]; is_literal(source))
        skeleton.literals.push_back({source.immediate, takes_bounds(instr, source)});
    }
  }
  return skeleton;
}

Loops lift_literals(const Loops& loops, const std::vector<bool>& chosen) {
  Loops lifted = loops;
  // The new arguments go in front, outside every loop.
  std::vector<Instr> arguments;
  const auto added = static_cast<InstrId>(std::ranges::count(chosen, true));
  auto is_chosen = chosen.begin();
  for (Instr& instr : lifted.instrs) {
    for (InstrId& operand : instr.operands) {
      const Instr& source = loops.instrs[operand];
      if (is_literal(source) && *is_chosen++) {
        operand = static_cast<InstrId>(arguments.size());
        arguments.push_back({.code = Code::argument,
                             .type = source.type,
                             .immediate = static_cast<std::uint64_t>(lifted.words++)});
      } else {
        operand += added;
      }
    }
  }
  lifted.instrs.insert(lifted.instrs.begin(), arguments.begin(), arguments.end());
  return lifted;
}

}  // namespace sinter::ir
