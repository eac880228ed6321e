// A kernel built by hand with its data, to be run on the GPU and compared with the interpreter.
#pragma once

#include "ir/loops.hpp"
#include "jit/backend.hpp"

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

namespace sinter::cuda::test {

// Null if there is no GPU, in which case the running test is reported as skipped.
std::unique_ptr<runtime::Queue> open_gpu();

// Whether NVRTC is there. If not, the running test is reported as skipped.
bool has_compiler();

const runtime::Target& target(const std::string& name);

std::vector<DType> all_dtypes();

// The dtype's special values, then seeded random ones.
std::vector<ir::Scalar> samples(DType dtype, int count);

// How far a float result may be from the interpreter's. Any NaN matches any other.
struct Tolerance {
  int ulps = 0;
  bool either_zero = false;
};

// Element offset + displacement of a buffer. Without a mask, the access is always made.
struct Address {
  int buffer;
  ir::InstrId offset;
  std::int64_t displacement = 0;
  ir::InstrId mask = -1;
  int alignment = 0;
};

class Trial {
 public:
  using Id = ir::InstrId;

  explicit Trial(int threads, int blocks = 1, int cluster = 1);

  int input(const std::vector<ir::Scalar>& elements);
  // It starts with the dtype's samples, so that a stray store shows.
  int output(std::string name, DType dtype, int count, Tolerance tolerance = {});
  int shared(DType dtype, int count);

  Id emit(ir::Instr instr);
  Id constant(ir::Scalar value);
  Id integer(std::int64_t value, DType dtype = DType::int32);
  Id argument(ir::Scalar value);
  Id thread();
  Id block();
  // The thread's number in the whole launch.
  Id global_thread();
  Id lane(int lanes);
  Id splat(Id scalar, int lanes);
  // Scalar operands are splatted if another has lanes.
  Id op(ir::Op op, std::initializer_list<Id> operands);
  Id convert(ir::Op op, Id value, DType to);
  // a * factor + b
  Id scaled(Id a, int factor, Id b = -1);
  Id shuffle(std::initializer_list<Id> operands, std::vector<int> picks);
  Id exchange(Id value, Id thread);
  Id load(const Address& address, int lanes = 1);
  Id load_peer(const Address& address, Id rank);
  void store(const Address& address, Id value, bool streaming = false);
  // The carries are the instructions after the one returned.
  Id loop(Id begin, Id end, std::initializer_list<Id> initial_values);
  void end_loop(Id loop, std::initializer_list<Id> next_values);
  Id result(Id carry);

  // Each thread's own `lanes` elements.
  Id read(const std::vector<ir::Scalar>& elements, int lanes = 1);
  void write(std::string name, Id value, Tolerance tolerance = {});

  const ir::Loops& loops() const { return loops_; }
  ir::Type type(Id value) const { return loops_.instrs[value].type; }

  // Interprets and compiles the kernel and, given a GPU, checks that it gives the same there. The same goes
  // for the code that the oldest GPUs get.
  void check() const;

 private:
  using Bytes = std::vector<std::uint8_t>;
  struct Array {
    std::string name;
    ir::LoopBuffer buffer;
    Tolerance tolerance;
    Bytes bytes;
  };

  int global(std::string name, const std::vector<ir::Scalar>& elements, bool written, Tolerance tolerance);
  ir::Instr access(ir::Code code, const Address& address, int lanes);
  std::vector<Bytes> interpret() const;
  void compare(runtime::Queue& queue, const runtime::Executable& kernel,
               const std::vector<Bytes>& expected) const;

  ir::Loops loops_;
  int blocks_;
  std::vector<std::uint64_t> words_;
  std::vector<Array> arrays_;
};

}  // namespace sinter::cuda::test
