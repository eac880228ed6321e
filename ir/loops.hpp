// Loops: a scheduled kernel as straight-line vector SSA with counted loops. The back ends only print it.
//
// A launch runs the instructions once for every thread of every block. On a CPU a block is a task with one
// thread. There are no branches: memory accesses are masked, and all threads of a cluster run each loop the
// same number of times.
#pragma once

#include "ir/fault_kind.hpp"
#include "ir/matrices.hpp"
#include "ir/op.hpp"
#include "ir/scalar.hpp"
#include "ir/support.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sinter::ir {

inline constexpr int warp_size = 32;

// A position in Loops::instrs. Operands come before their uses.
using InstrId = int;

struct Type {
  DType dtype = DType::bool_;
  int lanes = 1;  // a power of two; 1 is a scalar

  friend bool operator==(Type, Type) = default;
};

enum class Code : std::uint8_t {
  constant,  // the scalar whose bits are `immediate`
  argument,  // the scalar in the low bytes of argument word `immediate`
  block,     // int32: this block's number in the launch; a cluster's blocks are consecutive
  thread,    // int32: this thread's number in its block
  lane,      // int32: 0, 1, 2, ...
  splat,     // (scalar)
  op,        // `op` of operands that all have the result's lanes
  // (a) or (a, b), of one type: lane i of the result is lane picks[i] of a and b laid end to end.
  shuffle,
  // (value, condition, operands...): `value`, except that the lanes where `condition` holds are the C
  // library's `op` of the operands. For rare cases of CPU math functions.
  patch,
  call,  // Loops::functions[immediate] of operands that all have the result's lanes

  // Accesses to `buffer` start with (offset, displacement, mask), and reach element offset + displacement.
  // Both are signed, int32 or int64 each, and are added without wrapping. The displacement is a scalar.
  // From a scalar offset the lanes are consecutive; a vector offset has one for each lane. The mask is a
  // scalar, often the constant true, or has one bool for each lane. Where it is false nothing is accessed,
  // the offset may be anything, and a load gives an unspecified but valid value.
  load,   // (offset, displacement, mask), and perhaps a barrier that it must follow
  store,  // (offset, displacement, mask, value)
  // (offset, displacement, mask, value): each element becomes `op` of itself and the value, indivisibly. The
  // operator is add, mul, min or max, and the dtype has 32 or 64 bits.
  atomic,
  prefetch,   // (offset, displacement, mask): a hint, with a true mask; the address need not be valid
  load_peer,  // (offset, displacement, mask, rank): a scalar in the shared buffer of a block of the cluster

  // Loops::product. By the library it has no operands, and is all the code. On tensor cores it takes int32:
  // the first stage along the depth and their count, and for each factor the tile's first row or column and
  // its three places in the batch. The whole block then waits until `buffer`, its only shared one, holds the
  // tile's sums.
  multiply,

  // (begin, end): counts from begin up to but not including end, which may be no greater. Its value is the
  // counter. The loop's carries follow it at once.
  loop,
  carry,     // (initial value): a variable of the loop
  end_loop,  // (loop, the next value of each carry), which are all assigned at the same time
  result,    // (carry): its value once its loop has ended

  exchange,  // (scalar, int32 thread): the scalar as that thread has it, modulo the warp; all take part
  barrier,   // waits for the block, and orders its accesses to shared buffers
  cluster_barrier,  // the same for the cluster
  // (condition, int64 value, int64 limit), all with the same lanes: if the condition holds in any lane,
  // reports the FaultKind `immediate` with one such lane's value and limit. Execution goes on.
  fault,
};

struct Instr {
  Code code = Code::constant;
  Op op = Op::add;
  Type type = {};  // of the result; for a store, of the value
  SmallVector<InstrId, 4> operands = {};
  std::uint64_t immediate = 0;
  std::vector<int> picks = {};

  int buffer = -1;
  // For a scalar offset the address of the first lane, else of each, is a multiple of this many bytes.
  int alignment = 0;
  // An access whose memory will not be read soon, and may bypass the caches.
  bool streaming = false;

  friend bool operator==(const Instr&, const Instr&) = default;
};

enum class Space : std::uint8_t {
  global,   // the device's memory; element 0 can always be read
  scratch,  // private to a CPU task, and aligned to 64 bytes
  shared,   // shared by a GPU block, and aligned to 16 bytes
};

struct LoopBuffer {
  Space space = Space::global;
  DType dtype = DType::float32;  // never bool, which lies in memory as uint8
  // For a global buffer the argument word that points to it; for the others the number of elements.
  std::int64_t word_or_count = 0;
  // No other buffer of the launch overlaps the elements that are written through this one.
  bool written = false;
};

struct HostKernel;
struct HostFunction;

struct Loops {
  std::vector<Instr> instrs;
  std::vector<LoopBuffer> buffers;
  int words = 0;    // how many 64-bit argument words a launch takes
  int threads = 1;  // in a block; 1, or a multiple of the warp size
  int cluster = 1;  // blocks in a cluster
  std::vector<std::shared_ptr<const HostFunction>> functions = {};
  std::optional<MatrixProduct> product = {};
  // If set, this is all the code, and there are no instructions.
  std::shared_ptr<const HostKernel> host_kernel = {};
};

std::string to_string(const Loops& loops);

}  // namespace sinter::ir
