// What the interpreter does beyond the compiled code: GPU instructions, and checks.
#include "test/support/interpret.hpp"

#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

namespace sinter::cpu::testing {
namespace {

using ir::Code;
using ir::Op;
using Id = ir::InstrId;

std::vector<Array> interpreted(const Sketch& s, std::int64_t blocks = 1) {
  std::vector<Array> memory = s.arrays;
  ::test::interpret(s.loops, s.words_for(memory), blocks);
  return memory;
}

TEST_CASE("threads exchange values within their own warp", "[cpu][interpreter]") {
  Sketch s;
  s.loops.threads = 64;
  const int out = s.global({DType::int32, 64});
  s.store({out, s.thread()}, s.add(Code::exchange, {DType::int32}, {s.thread(), s.plus(s.thread(), 1)}));
  const Array got = interpreted(s)[out];
  for (int i = 0; i < 64; ++i) CHECK(got[i].as_int() == (i / 32 * 32) + ((i + 1) % 32));
}

TEST_CASE("each block has its own shared buffer, which its cluster can read", "[cpu][interpreter]") {
  Sketch s;
  s.loops.threads = 32;
  s.loops.cluster = 2;
  const int own = s.global({DType::int32, 128});
  const int peers = s.global({DType::int32, 128});
  const int shared = s.local(ir::Space::shared, DType::int32, 32);
  const Id number = s.op(Op::add, {s.times(s.block(), 32), s.thread()});
  const Id mirrored = s.op(Op::sub, {s.integer(31), s.thread()});
  const Id other = s.op(Op::bit_and, {s.plus(s.block(), 1), s.integer(1)});
  s.store({shared, s.thread()}, number);
  s.add(Code::cluster_barrier);
  s.store({own, number}, s.load({shared, mirrored}));
  s.store({peers, number}, s.access(Code::load_peer, {DType::int32}, {shared, s.thread()}, other));

  const std::vector<Array> memory = interpreted(s, 4);
  for (int i = 0; i < 128; ++i) {
    CHECK(memory[own][i].as_int() == (i ^ 31));
    CHECK(memory[peers][i].as_int() == (i ^ 32));
  }
  CHECK_THROWS_AS(interpreted(s, 3), InternalError);
}

TEST_CASE("masked lanes and unwritten scratch are conspicuous", "[cpu][interpreter]") {
  Sketch s;
  const int in = s.global({DType::float32, 4});
  const int masked = s.output(s.load({.buffer = in, .mask = s.below(s.lane(4), 1)}, 4));
  const int unwritten = s.output(s.load({s.local(ir::Space::scratch, DType::float32, 1)}));
  const std::vector<Array> memory = interpreted(s);
  CHECK(memory[masked][0].as_float() == 0);
  CHECK(memory[masked][1].as_float() > 1e30);
  CHECK(memory[unwritten][0].as_float() > 1e30);
}

TEST_CASE("the interpreter rejects what would break on a real device", "[cpu][interpreter]") {
  Sketch s;
  s.loops.threads = 32;
  const int in = s.global({DType::float32, 8});
  const int shared = s.local(ir::Space::shared, DType::float32, 8);
  REQUIRE_NOTHROW(interpreted(s));

  SECTION("a misaligned access") { s.load({.buffer = in, .offset = s.integer(1), .alignment = 16}, 4); }
  SECTION("more alignment than a shared buffer has") { s.load({.buffer = shared, .alignment = 32}, 8); }
  SECTION("an access past the end") { s.load({shared, s.integer(6)}, 4); }
  SECTION("an access before the start") { s.load({shared, s.integer(-1)}); }
  SECTION("a peer outside the cluster") {
    s.access(Code::load_peer, {DType::float32}, {shared}, s.integer(1));
  }
  SECTION("a division by zero") { s.op(Op::div, {s.thread(), s.thread()}); }
  SECTION("a loop whose length differs between threads") {
    s.add(Code::end_loop, {}, {s.loop(s.integer(0), s.thread())});
  }
  CHECK_THROWS_AS(interpreted(s), InternalError);
}

}  // namespace
}  // namespace sinter::cpu::testing
