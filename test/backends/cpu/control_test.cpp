// Loops, carries, arguments and faults.
#include "backends/cpu/backend.hpp"
#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

namespace sinter::cpu::testing {
namespace {

using ir::Code;
using ir::Op;
using ir::Scalar;
using Id = ir::InstrId;
using Values = std::vector<std::int64_t>;

TEST_CASE("carries are assigned together, and survive a loop of no turns", "[cpu]") {
  const auto [turns, fibonacci] = GENERATE(table<int, int>({{-3, 0}, {0, 0}, {1, 1}, {10, 55}}));
  const DType counter = GENERATE(DType::int32, DType::int64);
  Sketch s;
  const Id begin = s.integer(2, {counter});
  const Id end = s.argument(Scalar::of_int(counter, 2 + turns));
  const Id loop = s.loop(begin, end, {s.integer(1), s.integer(0)});
  s.add(Code::end_loop, {}, {loop, s.op(Op::add, {loop + 1, loop + 2}), loop + 1});
  const int out = s.output(s.result(loop + 2));
  CHECK(check_agreement(s)[out].integers() == Values{fibonacci});
}

TEST_CASE("an inner loop may depend on the outer counter and carry", "[cpu]") {
  Sketch s;
  const Id outer = s.loop(s.integer(0), s.integer(5), {s.lane(4)});
  const Id inner = s.loop(s.integer(0), outer, {outer + 1});
  s.add(Code::end_loop, {}, {inner, s.op(Op::add, {inner + 1, s.splat(inner, 4)})});
  s.add(Code::end_loop, {}, {outer, s.result(inner + 1)});
  const int out = s.output(s.result(outer + 1));
  CHECK(check_agreement(s)[out].integers() == Values{10, 11, 12, 13});
}

TEST_CASE("bools cross into, around and out of loops", "[cpu]") {
  const int lanes = GENERATE(1, 4, 8, 32);
  const DType dtype = GENERATE(DType::uint8, DType::float64);
  Sketch s;
  const int in = s.global(Array::counting(dtype, 4L * lanes));
  const Id low = s.op(Op::lt, {s.lane(lanes), s.splat(s.argument(Scalar::of_int(DType::int32, 3)), lanes)});
  const Id loop = s.loop(s.integer(0), s.integer(4), {s.integer(0, {DType::bool_, lanes}), low});
  const Id hit =
      s.op(Op::eq, {s.load({in, s.times(loop, lanes)}, lanes), s.integer((2 * lanes) + 1, {dtype, lanes})});
  s.add(Code::end_loop, {},
        {loop, s.op(Op::bit_or, {loop + 1, s.op(Op::bit_and, {hit, low})}), s.op(Op::bit_not, {loop + 2})});
  const int any = s.output(s.result(loop + 1));
  const int flipped = s.output(s.op(Op::bit_xor, {s.result(loop + 2), low}));

  const std::vector<Array> memory = check_agreement(s);
  Values first_only(lanes);
  first_only[0] = 1;
  CHECK(memory[any].integers() == first_only);
  CHECK(memory[flipped].integers() == Values(lanes));
}

TEST_CASE("an argument is the low bytes of its word", "[cpu]") {
  Sketch s;
  const int small = s.output(s.argument({DType::int8, 0x12345678fe}));
  const int truth = s.output(s.argument({DType::bool_, 1}));
  const int real = s.output(s.argument(Scalar::of_float(DType::float64, -2.5)));
  const int thread = s.output(s.thread());
  const std::vector<Array> memory = check_agreement(s);
  CHECK(memory[small][0].as_int() == -2);
  CHECK(memory[truth][0].as_int() == 1);
  CHECK(memory[real][0].as_float() == -2.5);
  CHECK(memory[thread][0].as_int() == 0);
}

TEST_CASE("the first fault is thrown by its own launch, once all blocks have run", "[cpu]") {
  const int lanes = GENERATE(1, 8);
  const int threads = GENERATE(0, 1, 2);
  constexpr int blocks = 64;
  Sketch s;
  const int out = s.global({DType::int32, blocks});
  const Id element = s.op(Op::add, {s.splat(s.times(s.block(), lanes), lanes), s.lane(lanes)});
  const Id is_bad = s.op(Op::le, {s.splat(s.argument(Scalar::of_int(DType::int32, 21)), lanes), element});
  s.add(Code::fault, {}, {is_bad, s.cast(element, DType::int64), s.integer(0, {DType::int64, lanes})},
        static_cast<std::uint64_t>(ir::FaultKind::division_by_zero));
  s.store({out, s.block()}, s.plus(s.block(), 1));

  for (const CpuIsa isa : available_isas()) {
    std::vector<Array> memory = s.arrays;
    const auto queue = backend().open(0, {.cpu_isa = isa, .threads = threads});
    const auto kernel = queue->target().compile(s.loops);
    CHECK_THROWS_WITH(queue->launch(*kernel, s.words_for(memory), blocks),
                      "integer division or remainder: 21 was divided by zero");
    CHECK(memory[out].integers() == Array::counting(DType::int32, blocks).integers());
    CHECK_NOTHROW(queue->launch(*kernel, s.words_for(memory), 2));
    CHECK_NOTHROW(queue->synchronize());
  }
}

}  // namespace
}  // namespace sinter::cpu::testing
