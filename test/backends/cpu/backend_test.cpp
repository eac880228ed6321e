// Choosing an instruction set, and living in the host's process.
#include "backends/cpu/backend.hpp"

#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <thread>

namespace sinter::cpu::testing {
namespace {

using ir::Op;
using ir::Scalar;

std::string target_name(CpuIsa isa) { return backend().open(0, {.cpu_isa = isa})->target().name(); }

class IsaVariable {
 public:
  explicit IsaVariable(const char* value) {
    if (const char* const old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  IsaVariable(const IsaVariable&) = delete;
  IsaVariable& operator=(const IsaVariable&) = delete;
  ~IsaVariable() { old_ ? setenv(name, old_->c_str(), 1) : unsetenv(name); }

 private:
  static constexpr const char* name = "SINTER_CPU_ISA";
  std::optional<std::string> old_;
};

TEST_CASE("options choose the instruction set before the environment does", "[cpu]") {
  const IsaVariable variable("InterPreter");
  CHECK(target_name(CpuIsa::automatic) == "interpreter");
  CHECK(target_name(CpuIsa::portable) == "portable");
}

TEST_CASE("by default the instruction set is the best that runs", "[cpu]") {
  const IsaVariable variable("");
  const auto best = std::ranges::find_if(all_isas(), &Isa::runs_here);
  CHECK(target_name(CpuIsa::automatic) == name_of(best->id));
}

TEST_CASE("an unknown or absent instruction set is an error", "[cpu]") {
  const IsaVariable variable("sse9");
  CHECK_THROWS_WITH(
      target_name(CpuIsa::automatic),
      "SINTER_CPU_ISA must be one of automatic, portable, avx2, avx512, interpreter, but it is \"sse9\"");
  CHECK_FALSE(backend().is_available(0, {}));
  CHECK(backend().find_target("sm_90") == nullptr);
  for (const Isa& isa : all_isas()) {
    CHECK(backend().find_target(std::string(name_of(isa.id))) != nullptr);
    if (!isa.runs_here) CHECK_THROWS_AS(target_name(isa.id), DeviceError);
  }
}

TEST_CASE("every block runs once, whatever the number of threads", "[cpu]") {
  const int threads = GENERATE(0, 1, 2, 1000);
  const int blocks = GENERATE(0, 1, 301);
  Sketch s;
  const int counts = s.global({DType::int32, 302});
  s.store({counts, s.block()}, s.plus(s.load({counts, s.block()}), 1));
  std::vector<std::int64_t> wanted(blocks, 1);
  wanted.resize(302);
  for (const CpuIsa isa : available_isas()) CHECK(s.run(isa, blocks, threads)[counts].integers() == wanted);
}

TEST_CASE("kernels ignore the host's rounding mode, and leave it alone", "[cpu]") {
  constexpr int blocks = 64;
  Sketch s;
  const int out = s.global({DType::float32, blocks});
  const ir::InstrId tiny = s.argument(Scalar::of_float(DType::float32, 1e-20));
  s.store({out, s.block()}, s.plus(tiny, 1));
  for (const CpuIsa isa : available_isas()) {
    std::fesetround(FE_UPWARD);
    const Array got = s.run(isa, blocks)[out];
    const volatile float one = 1;
    const volatile float host_sum = one + 1e-20F;
    std::fesetround(FE_TONEAREST);
    CHECK(host_sum > 1);
    for (int i = 0; i < blocks; ++i) CHECK(got[i].as_float() == 1);
  }
}

TEST_CASE("threads compile, run and drop kernels at the same time", "[cpu]") {
  std::atomic<int> right = 0;
  const CpuIsa isa = available_isas().front();
  const auto work = [&](int first) {
    for (int i = first; i < first + 8; ++i) {
      Sketch s;
      const int out = s.output(s.op(Op::add, {s.integer(i), s.block()}));
      if (s.run(isa)[out][0].as_int() == i) ++right;
    }
  };
  {
    std::vector<std::jthread> threads(4);
    for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, 100 * i);
  }
  CHECK(right == 32);
}

TEST_CASE("copies move every byte", "[cpu]") {
  const std::int64_t count = GENERATE(0, 5, (1 << 20) + 3);
  std::vector<std::int32_t> from(count);
  std::iota(from.begin(), from.end(), 1);
  std::vector<std::int32_t> to(count);
  backend().open(0, {.cpu_isa = CpuIsa::interpreter})->copy(to.data(), from.data(), 4 * count);
  CHECK(std::ranges::equal(to, from));
}

}  // namespace
}  // namespace sinter::cpu::testing
