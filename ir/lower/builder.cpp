#include "ir/lower/builder.hpp"

#include <algorithm>
#include <numeric>

namespace sinter::ir {
namespace {

bool must_stay(Code code) {
  return code == Code::store || code == Code::atomic || code == Code::prefetch || code == Code::carry ||
         code == Code::end_loop || code == Code::barrier || code == Code::cluster_barrier ||
         code == Code::multiply || code == Code::fault;
}

std::vector<int> counting(int first, int count) {
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return picks;
}

}  // namespace

LoopBuilder::LoopBuilder() {
  constexpr std::size_t usual_length = 512;
  instrs_.reserve(usual_length);
  depths_.reserve(usual_length);
}

Expr LoopBuilder::place(Instr&& instr, std::size_t depth) {
  const auto id = static_cast<InstrId>(instrs_.size());
  instrs_.push_back(std::move(instr));
  depths_.push_back(depth);
  regions_[depth].push_back(id);
  return {this, id};
}

Expr LoopBuilder::pure(Instr instr) {
  const int kind = static_cast<int>(instr.code) << 16 | static_cast<int>(instr.op) << 8 |
                   static_cast<int>(instr.type.dtype);
  std::uint64_t hash = mix(mix(mix(0, kind), instr.immediate), instr.buffer);
  std::size_t depth = 0;
  for (const InstrId operand : instr.operands) {
    hash = mix(hash, operand);
    depth = std::max(depth, depths_[operand]);
  }
  for (const int pick : instr.picks) hash = mix(hash, pick);
  const auto next = static_cast<InstrId>(instrs_.size());
  const InstrId id =
      interner_.find_or_add(hash, next, [&](InstrId other) { return instrs_[other] == instr; });
  return id < next ? Expr{this, id} : place(std::move(instr), depth);
}

Expr LoopBuilder::effect(Instr instr) { return place(std::move(instr), regions_.size() - 1); }

int LoopBuilder::constant(Scalar value) {
  return pure({.code = Code::constant, .type = {value.dtype}, .immediate = value.bits}).id;
}

int LoopBuilder::op(Op op, DType result, std::span<const int> operands) {
  // Most masks are true.
  if (op == Op::select && is({this, operands[0]}, true)) return operands[1];
  if (op == Op::select && is({this, operands[0]}, false)) return operands[2];
  if (op == Op::bit_and && result == DType::bool_) {
    if (is({this, operands[0]}, true)) return operands[1];
    if (is({this, operands[1]}, true)) return operands[0];
  }
  Instr instr{.code = Code::op, .op = op, .type = {result}};
  for (const int operand : operands) instr.type.lanes = std::max(instr.type.lanes, lanes({this, operand}));
  for (const int operand : operands) instr.operands.push_back(splat({this, operand}, instr.type.lanes).id);
  return pure(std::move(instr)).id;
}

Expr LoopBuilder::splat(Expr value, int count) {
  if (lanes(value) == count) return value;
  ensure(lanes(value) == 1, "vectors of different lengths met");
  return pure({.code = Code::splat, .type = {value.dtype(), count}, .operands = {value.id}});
}

Expr LoopBuilder::shuffle(Expr a, std::optional<Expr> b, std::vector<int> picks) {
  Instr instr{.code = Code::shuffle, .type = {a.dtype(), static_cast<int>(picks.size())}, .operands = {a.id}};
  if (b) instr.operands.push_back(b->id);
  instr.picks = std::move(picks);
  return pure(std::move(instr));
}

Expr LoopBuilder::lanes_of(Expr value, int first, int count) {
  return count == lanes(value) ? value : shuffle(value, {}, counting(first, count));
}

Expr LoopBuilder::concat(std::vector<Expr> parts) {
  for (std::size_t count = parts.size(); count > 1; count /= 2)
    for (std::size_t i = 0; i < count / 2; ++i)
      parts[i] = shuffle(parts[2 * i], parts[2 * i + 1], counting(0, 2 * lanes(parts[2 * i])));
  return parts[0];
}

// By rounds of interleaving.
std::vector<Expr> LoopBuilder::transposed(std::vector<Expr> rows) {
  const int n = static_cast<int>(rows.size());
  const int length = lanes(rows[0]);
  for (int round = 1; round < n; round *= 2) {
    std::vector<Expr> next;
    for (int row = 0; row < n; ++row) {
      std::vector<int> picks(length);
      for (int lane = 0; lane < length; ++lane)
        picks[lane] = lane % 2 * length + lane / n * n + row % 2 * (n / 2) + lane % n / 2;
      next.push_back(shuffle(rows[row / 2], rows[row / 2 + n / 2], std::move(picks)));
    }
    rows = std::move(next);
  }
  return rows;
}

LoopBuilder::Carried LoopBuilder::loop(Expr begin, Expr end, const Carried& initial,
                                       const std::function<Carried(Expr, Carried)>& body) {
  regions_.emplace_back();
  const Expr counter = effect({.code = Code::loop, .type = {begin.dtype()}, .operands = {begin.id, end.id}});
  Carried carries;
  for (const Expr value : initial)
    carries.push_back(effect({.code = Code::carry, .type = instrs_[value.id].type, .operands = {value.id}}));

  const Carried next = body(counter, carries);
  Instr ending{.code = Code::end_loop, .operands = {counter.id}};
  for (std::size_t i = 0; i < next.size(); ++i)
    ending.operands.push_back(splat(next[i], lanes(carries[i])).id);
  effect(std::move(ending));

  const std::vector<InstrId> inside = std::move(regions_.back());
  regions_.pop_back();
  regions_.back().insert(regions_.back().end(), inside.begin(), inside.end());
  for (Expr& carry : carries)
    carry = effect({.code = Code::result, .type = instrs_[carry.id].type, .operands = {carry.id}});
  return carries;
}

int LoopBuilder::add_buffer(const LoopBuffer& buffer) {
  buffers_.push_back(buffer);
  return static_cast<int>(buffers_.size() - 1);
}

Loops LoopBuilder::finish() && {
  const std::vector<InstrId>& order = regions_.front();
  std::vector<bool> used(instrs_.size());
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    used[*id] = used[*id] || must_stay(instrs_[*id].code);
    if (used[*id])
      for (const InstrId operand : instrs_[*id].operands) used[operand] = true;
  }

  Loops loops{.instrs = {}, .buffers = std::move(buffers_)};
  loops.instrs.reserve(std::ranges::count(used, true));
  std::vector<InstrId> renumbered(instrs_.size());
  for (const InstrId id : order) {
    if (!used[id]) continue;
    for (InstrId& operand : instrs_[id].operands) operand = renumbered[operand];
    renumbered[id] = static_cast<InstrId>(loops.instrs.size());
    loops.instrs.push_back(std::move(instrs_[id]));
  }
  return loops;
}

}  // namespace sinter::ir
