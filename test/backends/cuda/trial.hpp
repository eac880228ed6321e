// A kernel built by hand with its data, to be run on the GPU and compared with the interpreter.
#pragma once

#include "jit/backend.hpp"
#include "test/backends/cpu/harness.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sinter::cuda::testing {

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

using cpu::testing::Place;

class Trial : public cpu::testing::Sketch {
 public:
  explicit Trial(int threads, int blocks = 1, int cluster = 1);

  // These return the buffer's number. A destination starts with the dtype's samples, so that a stray store
  // shows.
  int source(const std::vector<ir::Scalar>& elements);
  int destination(std::string name, DType dtype, int count, Tolerance tolerance = {});

  // The thread's number in the whole launch.
  Id global_thread() { return scaled(block(), loops.threads, thread()); }
  // Scalar operands are splatted if another has lanes.
  Id lanewise(ir::Op op, SmallVector<Id, 4> operands);
  // a * factor + b
  Id scaled(Id a, int factor, Id b) { return lanewise(ir::Op::add, {times(a, factor), b}); }

  // Each thread's own `lanes` elements.
  Id read(const std::vector<ir::Scalar>& elements, int lanes = 1);
  void write(std::string name, Id value, Tolerance tolerance = {});

  // Interprets and compiles the kernel and, given a GPU, checks that it gives the same there. The same goes
  // for the code that the oldest GPUs get.
  void check() const;

 private:
  struct Expectation {
    std::string name;
    Tolerance tolerance;
  };

  Place own_elements(int buffer, int lanes);
  void compare(runtime::Queue& queue, const runtime::Executable& kernel,
               const std::vector<cpu::testing::Array>& expected) const;

  int blocks_;
  std::map<int, Expectation> expectations_;  // by buffer
};

}  // namespace sinter::cuda::testing
