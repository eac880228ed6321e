#include "backends/cpu/interpreter.hpp"

#include "backends/cpu/evaluate.hpp"
#include "backends/cpu/matrices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sinter::cpu {
namespace {

using ir::Code;
using ir::Instr;
using ir::InstrId;
using ir::Scalar;

// One cluster at work. Threads are numbered across all of its blocks.
class Cluster {
 public:
  Cluster(const ir::Loops& loops, std::span<const std::uint64_t> words)
      : loops_(loops), words_(words), threads_(loops.threads * loops.cluster), local_(loops.buffers.size()) {
    ensure(std::cmp_greater_equal(words.size(), loops.words), "a launch has too few argument words");
    for (const Instr& instr : loops.instrs) {
      values_.emplace_back(static_cast<std::size_t>(threads_) * instr.type.lanes, poison(instr.type.dtype));
    }
    for (InstrId id = 0; id < std::ssize(loops.instrs); ++id) {
      if (loops.instrs[id].code == Code::end_loop) loop_ends_[loops.instrs[id].operands[0]] = id;
    }
  }

  void run(std::int64_t first_block) {
    first_block_ = first_block;
    for (std::size_t i = 0; i < local_.size(); ++i) {
      const ir::LoopBuffer& buffer = loops_.buffers[i];
      if (buffer.space == ir::Space::global) continue;
      local_[i].assign(loops_.cluster * buffer.word_or_count * ir::bytes_of(buffer.dtype), poison_byte);
    }
    for (InstrId id = 0; id < std::ssize(loops_.instrs);) id = step(id) + 1;
  }

  const runtime::Fault& fault() const { return fault_; }

 private:
  // A scalar is the same in every lane.
  Scalar value(InstrId id, int thread, int lane = 0) const {
    const int lanes = loops_.instrs[id].type.lanes;
    return values_[id][(thread * lanes) + (lane & (lanes - 1))];
  }

  template <class Action>
  void for_each_lane(int lanes, const Action& action) {
    for (int thread = 0; thread < threads_; ++thread) {
      for (int lane = 0; lane < lanes; ++lane) action(thread, lane);
    }
  }

  // Returns the instruction after which to go on.
  InstrId step(InstrId id) {
    const Instr& instr = loops_.instrs[id];
    switch (instr.code) {
      case Code::loop: return enter_loop(id);
      case Code::end_loop: return repeat_loop(id);
      case Code::store:
      case Code::atomic: store(instr); break;
      case Code::multiply: multiply(instr); break;
      case Code::fault: report(instr); break;
      case Code::carry:
      case Code::prefetch:
      case Code::barrier:
      case Code::cluster_barrier: break;
      default:
        auto result = values_[id].begin();
        for_each_lane(instr.type.lanes,
                      [&](int thread, int lane) { *result++ = compute(instr, thread, lane); });
    }
    return id;
  }

  Scalar compute(const Instr& instr, int thread, int lane) {
    const DType dtype = instr.type.dtype;
    const auto operand = [&](std::size_t i) {
      return i < instr.operands.size() ? value(instr.operands[i], thread, lane) : Scalar{};
    };
    switch (instr.code) {
      case Code::constant: return {dtype, instr.immediate};
      case Code::argument: return Scalar::load(dtype, &words_[instr.immediate]);
      case Code::block: return Scalar::of_int(dtype, first_block_ + (thread / loops_.threads));
      case Code::thread: return Scalar::of_int(dtype, thread % loops_.threads);
      case Code::lane: return Scalar::of_int(dtype, lane);
      case Code::splat:
      case Code::result: return operand(0);
      case Code::op: return evaluate(instr.op, dtype, operand(0), operand(1), operand(2));
      case Code::patch:
        return operand(1).bits != 0 ? evaluate(instr.op, dtype, operand(2), operand(3), {}) : operand(0);
      case Code::shuffle: {
        const int pick = instr.picks[lane];
        return value(instr.operands[pick / loops_.instrs[instr.operands[0]].type.lanes], thread, pick);
      }
      case Code::exchange: {
        const auto source = static_cast<int>(floor_mod(operand(1).as_int(), ir::warp_size));
        ensure(loops_.threads % ir::warp_size == 0, "an exchange in a block that is not whole warps");
        return value(instr.operands[0], thread - (thread % ir::warp_size) + source);
      }
      case Code::load:
      case Code::load_peer:
        return operand(2).bits != 0 ? Scalar::load(dtype, address(instr, thread, lane)) : poison(dtype);
      default: internal_error("the interpreter met an unknown instruction");
    }
  }

  void store(const Instr& instr) {
    ensure(loops_.buffers[instr.buffer].space != ir::Space::global || loops_.buffers[instr.buffer].written,
           "a store to a buffer that is not marked as written");
    for_each_lane(instr.type.lanes, [&](int thread, int lane) {
      if (value(instr.operands[2], thread, lane).bits == 0) return;
      void* const place = address(instr, thread, lane);
      const Scalar given = value(instr.operands[3], thread, lane);
      if (instr.code == Code::store) return given.store(place);
      evaluate(instr.op, given.dtype, Scalar::load(given.dtype, place), given, {}).store(place);
    });
  }

  void multiply(const Instr& instr) {
    const ir::MatrixProduct& product = loops_.product.value();
    if (product.is_by_library()) return multiply_whole(product, words_);
    std::vector<std::int64_t> operands;
    for (const InstrId id : instr.operands) operands.push_back(value(id, 0).as_int());
    multiply_tile(product, words_, operands, local_[instr.buffer]);
  }

  void* address(const Instr& instr, int thread, int lane) {
    const ir::LoopBuffer& buffer = loops_.buffers[instr.buffer];
    const std::int64_t size = ir::bytes_of(buffer.dtype);
    const std::int64_t start =
        value(instr.operands[0], thread, lane).as_int() + value(instr.operands[1], thread).as_int();
    const std::int64_t element = start + (loops_.instrs[instr.operands[0]].type.lanes == 1 ? lane : 0);

    if (buffer.space == ir::Space::global) {
      const std::uint64_t base = words_[buffer.word_or_count];
      check_alignment(instr, base + (start * size));
      return std::bit_cast<void*>(base + (element * size));
    }
    // Assume no more of the buffer's own alignment than is promised.
    check_alignment(instr, (buffer.space == ir::Space::scratch ? 64 : 16) + (start * size));
    const std::int64_t block =
        instr.code == Code::load_peer ? value(instr.operands[3], thread).as_int() : thread / loops_.threads;
    ensure(block >= 0 && block < loops_.cluster, "a load from a block outside the cluster");
    if (element < 0 || element >= buffer.word_or_count) {
      internal_error(fmt::format("an access to element {} of buffer {}, which has {}", element, instr.buffer,
                                 buffer.word_or_count));
    }
    return &local_[instr.buffer][((block * buffer.word_or_count) + element) * size];
  }

  static void check_alignment(const Instr& instr, std::uint64_t address) {
    if (instr.alignment == 0 || address % instr.alignment == 0) return;
    internal_error(
        fmt::format("an access to buffer {} is not aligned to {} bytes", instr.buffer, instr.alignment));
  }

  void report(const Instr& instr) {
    for_each_lane(loops_.instrs[instr.operands[0]].type.lanes, [&](int thread, int lane) {
      if (fault_.kind != 0 || value(instr.operands[0], thread, lane).bits == 0) return;
      fault_ = {.kind = static_cast<std::int64_t>(instr.immediate),
                .value = value(instr.operands[1], thread, lane).as_int(),
                .limit = value(instr.operands[2], thread, lane).as_int()};
    });
  }

  InstrId enter_loop(InstrId loop) {
    values_[loop] = values_[loops_.instrs[loop].operands[0]];
    for (InstrId carry = loop + 1; loops_.instrs[carry].code == Code::carry; ++carry) {
      values_[carry] = values_[loops_.instrs[carry].operands[0]];
    }
    return has_turns_left(loop) ? loop : loop_ends_.at(loop);
  }

  InstrId repeat_loop(InstrId end) {
    const auto& operands = loops_.instrs[end].operands;
    const InstrId loop = operands[0];
    next_.resize(std::max(next_.size(), operands.size()));
    for (std::size_t i = 1; i < operands.size(); ++i) next_[i] = values_[operands[i]];
    for (std::size_t i = 1; i < operands.size(); ++i) values_[loop + i].swap(next_[i]);
    for (Scalar& counter : values_[loop]) counter = Scalar::of_int(counter.dtype, counter.as_int() + 1);
    return has_turns_left(loop) ? loop : end;
  }

  bool has_turns_left(InstrId loop) const {
    const auto in_range = [&](int thread) {
      return value(loop, thread).as_int() < value(loops_.instrs[loop].operands[1], thread).as_int();
    };
    for (int thread = 1; thread < threads_; ++thread) {
      ensure(in_range(thread) == in_range(0), "the threads of a cluster disagree on a loop's length");
    }
    return in_range(0);
  }

  const ir::Loops& loops_;
  std::span<const std::uint64_t> words_;
  int threads_;
  std::int64_t first_block_ = 0;
  std::unordered_map<InstrId, InstrId> loop_ends_;
  std::vector<std::vector<Scalar>> values_;       // of each instruction, by thread and then lane
  std::vector<std::vector<Scalar>> next_;         // of a loop's carries
  std::vector<std::vector<std::uint8_t>> local_;  // each scratch or shared buffer, block after block
  runtime::Fault fault_;
};

class InterpretedProgram final : public Program {
 public:
  explicit InterpretedProgram(ir::Loops loops) : loops_(std::move(loops)) {}

  runtime::Fault run(std::span<const std::uint64_t> words, std::int64_t begin,
                     std::int64_t end) const override {
    ensure(begin % loops_.cluster == 0 && end % loops_.cluster == 0, "a launch is not whole clusters");
    Cluster cluster(loops_, words);
    for (std::int64_t block = begin; block < end; block += loops_.cluster) cluster.run(block);
    return cluster.fault();
  }

 private:
  ir::Loops loops_;
};

}  // namespace

std::shared_ptr<const Program> interpreted_program(ir::Loops loops) {
  return std::make_shared<InterpretedProgram>(std::move(loops));
}

}  // namespace sinter::cpu
