// A thread has no vector registers, so each lane is a variable of its own, and a shuffle only renames them.
// Lanes come together again in loads and stores, which move up to 16 bytes at once.
#include "backends/cuda/printer.hpp"

#include "backends/cuda/expressions.hpp"
#include "backends/cuda/host_source.hpp"
#include "backends/cuda/prelude.hpp"
#include "backends/cuda/tensor_cores.hpp"
#include "backends/cuda/tile_launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

namespace sinter::cuda {
namespace {

using ir::Code;
using ir::Instr;
using ir::InstrId;

// How each lane of a value is written.
using Lanes = std::vector<std::string>;

constexpr int max_access_bytes = 16;

class Printer {
 public:
  explicit Printer(const ir::Loops& loops) : loops_(loops), values_(loops.instrs.size()) {}

  std::string print() && {
    const bool can_fault = std::ranges::count(loops_.instrs, Code::fault, &Instr::code) != 0;
    declare_buffers();
    line("{}();", prelude_.function("take_over"));
    if (can_fault) line("Fault found = {{}};");
    if (loops_.product) begin_tiles();
    for (id_ = 0; id_ < std::ssize(loops_.instrs); ++id_) values_[id_] = print(loops_.instrs[id_]);
    if (loops_.product) end_block();
    if (can_fault) line("if (found.kind != 0) {}(fault, found);", prelude_.function("report"));
    return fmt::format(
        "{}{}{}\n{} {{\n{}}}\n", prelude_.text(),
        loops_.product ? fmt::format("\nnamespace product {{{}}}\n", print_tensor_cores(loops_)) : "",
        print_host_functions(loops_), signature(can_fault), body_);
  }

 private:
  std::string signature(bool can_fault) const {
    std::vector<std::string> parameters(loops_.words);
    for (int word = 0; word < loops_.words; ++word) parameters[word] = fmt::format("u64 a{}", word);
    std::string bounds = fmt::to_string(launched_threads(loops_));
    if (loops_.product) {
      parameters.emplace_back("const __grid_constant__ product::Tiles tiles");
      bounds += fmt::format(", {}", resident_blocks(*loops_.product, launched_threads(loops_)));
    }
    if (can_fault) parameters.emplace_back("Fault* fault");
    return fmt::format("extern \"C\" __global__ void __launch_bounds__({}){}\n{}({})", bounds,
                       loops_.cluster == 1 ? "" : fmt::format(" __cluster_dims__({})", loops_.cluster),
                       kernel_name, fmt::join(parameters, ", "));
  }

  void declare_buffers() {
    for (int index = 0; const ir::LoopBuffer& buffer : loops_.buffers) {
      ensure(buffer.space != ir::Space::scratch, "a GPU kernel has a scratch buffer");
      if (buffer.space == ir::Space::shared && loops_.product) {
        line("f32* const b{} = product::tile_sums();", index++);
      } else if (buffer.space == ir::Space::shared) {
        line("__shared__ __align__(16) {} b{}[{}];", type_name(buffer.dtype), index++, buffer.word_or_count);
      } else {
        line("{0}{1}* const b{2} = ({1}*)a{3};", buffer.written ? "" : "const ", type_name(buffer.dtype),
             index++, buffer.word_or_count);
      }
    }
  }

  Lanes print(const Instr& instr) {
    const DType dtype = instr.type.dtype;
    switch (instr.code) {
      case Code::constant: return {literal({dtype, instr.immediate})};
      case Code::argument: return {define(0, from_bits(dtype, fmt::format("a{}", instr.immediate)))};
      case Code::block: return {define(0, loops_.product ? "tiles.at(turn)" : "blockIdx.x")};
      case Code::thread: return {define(0, "threadIdx.x")};
      case Code::lane: return each_lane([](int lane) { return fmt::to_string(lane); });
      case Code::splat: return each_lane([&](int lane) { return operand(0, lane); });
      case Code::op:
        if (instr.op == ir::Op::cast && ir::is_narrow_float(dtype)) return narrow();
        return lanes_share_divisor() ? divide() : compute();
      case Code::shuffle: return shuffle();
      case Code::patch: internal_error("a GPU kernel calls the C library");
      case Code::call: return call();
      case Code::load:
      case Code::load_peer: return load();
      case Code::store: store(); return {};
      case Code::atomic: atomic(); return {};
      case Code::prefetch: line("{}({});", prelude_.function("prefetch"), address(0)); return {};
      case Code::multiply: multiply(); return {};
      case Code::loop: return begin_loop();
      case Code::carry: return each_lane([&](int lane) { return define(lane, variable('c', id_, lane)); });
      case Code::end_loop: end_loop(); return {};
      case Code::result: return each_lane([&](int lane) { return variable('c', instr.operands[0], lane); });
      case Code::exchange:
        return {define(0, fmt::format("__shfl_sync(~0u, {}, {})", operand(0), operand(1)))};
      case Code::barrier: line("__syncthreads();"); return {};
      case Code::cluster_barrier: sync_cluster(); return {};
      case Code::fault: note_fault(); return {};
    }
    internal_error("a GPU kernel has an unknown instruction");
  }

  Lanes compute() {
    const DType from = loops_.instrs[instr().operands.back()].type.dtype;
    Lanes operands(instr().operands.size());
    return each_lane([&](int lane) {
      for (int i = 0; i < std::ssize(operands); ++i) operands[i] = operand(i, lane);
      return define(lane, operation(instr().op, from, instr().type.dtype, operands, prelude_));
    });
  }

  Lanes call() {
    Lanes operands(instr().operands.size());
    return each_lane([&](int lane) {
      for (int i = 0; i < std::ssize(operands); ++i)
        operands[i] =
            fmt::format("{}({})", type_name(loops_.instrs[instr().operands[i]].type.dtype), operand(i, lane));
      return define(lane, fmt::format("{}({})", host_function_name(loops_, instr().immediate),
                                      fmt::join(operands, ", ")));
    });
  }

  // Each of the instructions' blocks is a tile.
  void begin_tiles() {
    line("product::Ring ring;");
    line("#pragma unroll 1");
    line("for (u32 turn = blockIdx.x; turn < tiles.count; turn += gridDim.x) {{");
    ++depth_;
  }

  void multiply() {
    Lanes operands;
    for (int i = 0; i < std::ssize(instr().operands); ++i) operands.push_back(operand(i));
    line("if (!ring.multiply(tiles, {})) continue;", fmt::join(operands, ", "));
  }

  bool lanes_share_divisor() const {
    return instr().op == ir::Op::div && instr().type.dtype == DType::float32 && instr().type.lanes >= 4 &&
           loops_.instrs[instr().operands[1]].code == Code::splat;
  }

  Lanes divide() {
    const std::string quotients = fmt::format("w{}", id_);
    line("const auto {} = {}<{}>({{{{{}}}}}, {});", quotients, prelude_.function("divide_f32"),
         instr().type.lanes, fmt::join(values_[instr().operands[0]], ", "), operand(1));
    return each_lane([&](int lane) { return define(lane, fmt::format("{}.word[{}]", quotients, lane)); });
  }

  // One instruction rounds two lanes, and packs them as a store wants them.
  Lanes narrow() {
    const std::string pack = prelude_.function(fmt::format("pack_{}", type_name(instr().type.dtype)));
    return each_lane([&](int lane) {
      const std::string pair = variable('w', id_, lane / 2);
      if (lane % 2 == 1) return define(lane, pair + " >> 16");
      line("const u32 {} = {}({}, {});", pair, pack, operand(0, lane), operand(0, lane + 1));
      return define(lane, pair);
    });
  }

  Lanes shuffle() const {
    Lanes joined;
    for (const InstrId id : instr().operands) std::ranges::copy(values_[id], std::back_inserter(joined));
    return each_lane([&](int lane) { return joined[instr().picks[lane]]; });
  }

  // The widest instruction that can make this load or store, one or more times over.
  Access widest_access() const {
    const int element_bytes = ir::bytes_of(instr().type.dtype);
    const Lanes& mask = values_[instr().operands[2]];
    const bool one_mask = std::ranges::adjacent_find(mask, std::not_equal_to{}) == mask.end();
    const bool consecutive = values_[instr().operands[0]].size() == 1;
    const int aligned_bytes = one_mask && consecutive ? instr().alignment & -instr().alignment : 0;
    return {.memory = memory(),
            .bytes = std::clamp(aligned_bytes, element_bytes,
                                std::min(element_bytes * instr().type.lanes, max_access_bytes)),
            .word_bytes = std::max(element_bytes, 4),
            .masked = !one_mask || mask[0] != "true"};
  }

  Memory memory() const {
    const ir::LoopBuffer& buffer = loops_.buffers[instr().buffer];
    if (instr().code == Code::load_peer && loops_.cluster > 1) return Memory::peer;
    if (buffer.space == ir::Space::shared) return Memory::shared;
    if (instr().streaming) return Memory::streamed;
    return buffer.written ? Memory::global : Memory::read_only;
  }

  // Each term is added to the pointer by itself, so that none wraps and constants end up in the instruction.
  std::string address(int lane) const {
    const bool consecutive = values_[instr().operands[0]].size() == 1;
    std::string sum = fmt::format("b{}", instr().buffer);
    for (const std::string& term : {operand(0, lane), operand(1), fmt::to_string(consecutive ? lane : 0)}) {
      if (term != "0" && term != "i64(0)") sum += " + " + term;
    }
    return sum;
  }

  Lanes load() {
    const Access access = widest_access();
    const std::string function = prelude_.load(access);
    const DType dtype = instr().type.dtype;
    return each_lane([&](int lane) {
      const int position = lane * ir::bytes_of(dtype);
      const int byte = position % access.bytes;
      const std::string data = variable('w', id_, position / access.bytes);
      if (byte == 0) {
        Lanes arguments{address(lane)};
        if (access.memory == Memory::peer) arguments.push_back(operand(3));
        if (access.masked) arguments.push_back(operand(2, lane));
        line("const auto {} = {}({});", data, function, fmt::join(arguments, ", "));
      }
      const std::string word = fmt::format("{}.word[{}]", data, byte / access.word_bytes);
      return define(lane, from_bits(dtype, shifted(word, ">>", byte % access.word_bytes)));
    });
  }

  void store() {
    const Access access = widest_access();
    const std::string function = prelude_.store(access);
    const DType dtype = instr().type.dtype;
    const int element_bytes = ir::bytes_of(dtype);
    for (int first = 0; first < instr().type.lanes; first += access.bytes / element_bytes) {
      Lanes arguments{address(first)};
      for (int byte = 0; byte < access.bytes; byte += element_bytes) {
        const int in_word = byte % access.word_bytes;
        const std::string bits = to_bits(dtype, operand(3, first + byte / element_bytes));
        if (in_word == 0) {
          arguments.push_back(bits);
        } else if (element_bytes == 1) {
          // The selector's digits say where each byte comes from, and 4 is the second operand's lowest.
          arguments.back() = fmt::format("__byte_perm({}, {}, {:#x})", arguments.back(), bits,
                                         0x3210 + ((4 - in_word) << 4 * in_word));
        } else {
          arguments.back() += " | " + shifted(bits, "<<", in_word);
        }
      }
      if (access.masked) arguments.push_back(operand(2, first));
      line("{}({});", function, fmt::join(arguments, ", "));
    }
  }

  void atomic() {
    const ir::Op op = instr().op;
    const DType dtype = instr().type.dtype;
    const bool adds_floats = op == ir::Op::add && dtype == DType::float32 && memory() != Memory::shared;
    const int together = adds_floats && widest_access().bytes == max_access_bytes ? 4 : 1;
    for (int first = 0; first < instr().type.lanes; first += together) {
      Lanes arguments{address(first)};
      for (int lane = first; lane < first + together; ++lane) arguments.push_back(operand(3, lane));
      line("if ({}) {};", operand(2, first),
           adds_floats
               ? fmt::format("{}({})", prelude_.function("atomic_add_f32"), fmt::join(arguments, ", "))
               : atomic_operation(op, dtype, arguments, prelude_));
    }
  }

  static std::string shifted(const std::string& word, std::string_view direction, int bytes) {
    return bytes == 0 ? word : fmt::format("{} {} {}", word, direction, 8 * bytes);
  }

  // A carry is a variable outside its loop. The body reads a copy, so that they can be assigned in any order.
  Lanes begin_loop() {
    for (InstrId id = id_ + 1; loops_.instrs[id].code == Code::carry; ++id) {
      const Instr& carry = loops_.instrs[id];
      for (int lane = 0; lane < carry.type.lanes; ++lane) {
        line("{} {} = {};", type_name(carry.type.dtype), variable('c', id, lane),
             values_[carry.operands[0]][lane]);
      }
    }
    const std::string counter = variable('v', id_, 0);
    line("#pragma unroll 1");  // the schedule has unrolled what is worth the compile time
    line("for ({0} {1} = {2}; {1} < {3}; ++{1}) {{", type_name(instr().type.dtype), counter, operand(0),
         operand(1));
    ++depth_;
    return {counter};
  }

  void end_loop() {
    for (int i = 1; i < std::ssize(instr().operands); ++i) {
      const InstrId carry = instr().operands[0] + i;
      for (int lane = 0; lane < loops_.instrs[carry].type.lanes; ++lane) {
        line("{} = {};", variable('c', carry, lane), operand(i, lane));
      }
    }
    end_block();
  }

  void end_block() {
    --depth_;
    line("}}");
  }

  void sync_cluster() {
    line("{}();", loops_.cluster == 1 ? "__syncthreads" : prelude_.function("sync_cluster"));
  }

  // It is reported when the thread ends, which keeps branches from coming between the loads.
  void note_fault() {
    for (int lane = 0; lane < std::ssize(values_[instr().operands[0]]); ++lane) {
      line("if ({}) found = {{{}, {}, {}}};", operand(0, lane), instr().immediate, operand(1, lane),
           operand(2, lane));
    }
  }

  const Instr& instr() const { return loops_.instrs[id_]; }

  // A scalar stands for every lane.
  const std::string& operand(int index, int lane = 0) const {
    const Lanes& lanes = values_[instr().operands[index]];
    return lanes[lanes.size() == 1 ? 0 : lane];
  }

  template <class Function>
  Lanes each_lane(const Function& function) const {
    Lanes lanes(instr().type.lanes);
    for (int lane = 0; lane < instr().type.lanes; ++lane) lanes[lane] = function(lane);
    return lanes;
  }

  std::string variable(char prefix, InstrId id, int lane) const {
    return loops_.instrs[id].type.lanes == 1 ? fmt::format("{}{}", prefix, id)
                                             : fmt::format("{}{}_{}", prefix, id, lane);
  }

  // Names a lane of this instruction's result.
  std::string define(int lane, std::string_view expression) {
    std::string name = variable('v', id_, lane);
    line("const {} {} = {};", type_name(instr().type.dtype), name, expression);
    return name;
  }

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    body_.append(2 * (depth_ + 1), ' ');
    fmt::format_to(std::back_inserter(body_), format, std::forward<Arguments>(arguments)...);
    body_ += '\n';
  }

  const ir::Loops& loops_;
  std::vector<Lanes> values_;
  InstrId id_ = 0;  // the instruction being printed
  std::size_t depth_ = 0;
  Prelude prelude_;
  std::string body_;
};

}  // namespace

std::string print(const ir::Loops& loops) {
  return loops.host_kernel ? print_host_kernel(*loops.host_kernel) : Printer(loops).print();
}

}  // namespace sinter::cuda
