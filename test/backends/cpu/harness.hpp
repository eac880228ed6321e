// Writing Loops by hand, and running them on each instruction set.
#pragma once

#include "backends/cpu/isa.hpp"
#include "ir/loops.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sinter::cpu::testing {

// A global buffer's contents, aligned to 64 bytes.
class Array {
 public:
  Array(DType dtype, std::int64_t size);
  Array(DType dtype, const std::vector<ir::Scalar>& values);
  // 1, 2, 3, ...
  static Array counting(DType dtype, std::int64_t size);

  std::int64_t size() const { return size_; }
  ir::Scalar operator[](std::int64_t i) const;
  std::vector<std::int64_t> integers() const;
  std::uint64_t word();

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  DType dtype_;
  std::int64_t size_;
  std::vector<Line> lines_;
};

// Where an access goes. What is left out is zero, or true.
struct Place {
  int buffer;
  ir::InstrId offset = -1;
  ir::InstrId displacement = -1;
  ir::InstrId mask = -1;
  int alignment = 0;
  bool streaming = false;
};

// A kernel and the memory that it starts with.
struct Sketch {
  using Id = ir::InstrId;

  // These return the buffer's number, which for a global one is its place in `arrays` too.
  int global(Array contents);
  int local(ir::Space space, DType dtype, std::int64_t count);

  ir::Type type(Id id) const { return loops.instrs[id].type; }
  Id add(ir::Code code, ir::Type type = {}, SmallVector<Id, 4> operands = {}, std::uint64_t immediate = 0);
  Id integer(std::int64_t value, ir::Type type = {DType::int32});
  Id constant(ir::Scalar value, int lanes = 1);
  Id argument(ir::Scalar value);
  Id splat(Id scalar, int lanes);
  Id lane(int lanes) { return add(ir::Code::lane, {DType::int32, lanes}); }
  Id block() { return add(ir::Code::block, {DType::int32}); }
  Id thread() { return add(ir::Code::thread, {DType::int32}); }
  Id op(ir::Op op, SmallVector<Id, 4> operands);
  Id convert(ir::Op op, Id value, DType to);
  Id cast(Id value, DType to) { return convert(ir::Op::cast, value, to); }
  Id times(Id value, std::int64_t factor) { return op(ir::Op::mul, {value, integer(factor, type(value))}); }
  Id plus(Id value, std::int64_t term) { return op(ir::Op::add, {value, integer(term, type(value))}); }
  Id below(Id value, std::int64_t limit) { return op(ir::Op::lt, {value, integer(limit, type(value))}); }
  Id shuffle(SmallVector<Id, 4> operands, const std::vector<int>& picks);

  Id access(ir::Code code, ir::Type type, const Place& place, Id last_operand = -1);
  Id load(const Place& place, int lanes = 1);
  void store(const Place& place, Id value);
  // Stores to a new global buffer, and returns that.
  int output(Id value);

  // Carry i is the instruction `loop + 1 + i`.
  Id loop(Id begin, Id end, const std::vector<Id>& initial = {});
  Id result(Id carry) { return add(ir::Code::result, type(carry), {carry}); }

  // Launches on a copy of `arrays`, and returns that.
  std::vector<Array> run(CpuIsa isa, std::int64_t blocks = 1, int threads = 0) const;
  std::vector<std::uint64_t> words_for(std::vector<Array>& memory) const;

  ir::Loops loops;
  std::vector<Array> arrays;
  std::vector<std::uint64_t> words;
};

// Those that can compile and run here, with or without the interpreter.
std::vector<CpuIsa> available_isas();
std::vector<CpuIsa> compiled_isas();

// Checks that each instruction set leaves memory as the interpreter does, and that those which cannot run
// here still compile. Floats may differ by `ulps`, and any NaN equals any other. Returns the memory.
std::vector<Array> check_agreement(const Sketch& sketch, std::int64_t blocks = 1, int ulps = 0);

}  // namespace sinter::cpu::testing
