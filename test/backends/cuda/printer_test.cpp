// Memory accesses, loops, and the ways in which threads work together.
#include "test/backends/cuda/trial.hpp"
#include "test/support/catch.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::cuda::testing {
namespace {

using ir::Code;
using ir::Op;
using ir::Scalar;
using Id = Trial::Id;

// One of each size, and each way to take a value out of a word.
constexpr std::array stored_dtypes{DType::int8,    DType::int16, DType::bfloat16,
                                   DType::float32, DType::int64, DType::float64};

int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Id is_not_multiple(Trial& trial, Id value, int of) {
  return trial.lanewise(Op::ne, {trial.lanewise(Op::rem, {value, trial.integer(of)}), trial.integer(0)});
}

// An offset that may not be followed where the mask is false.
Id wild_unless(Trial& trial, Id mask, Id offset) {
  return trial.lanewise(Op::select, {mask, offset, trial.integer(ir::lowest(DType::int32))});
}

TEST_CASE("cuda: consecutive lanes are copied at every width and alignment", "[cuda]") {
  const bool masked = GENERATE(false, true);
  Trial trial(32);
  const Id thread = trial.thread();
  const Id mask = masked ? is_not_multiple(trial, thread, 3) : trial.integer(1, {DType::bool_});
  const Id offset = wild_unless(trial, mask, trial.times(thread, 32));
  for (const DType dtype : stored_dtypes) {
    const int in = trial.source(samples(dtype, 32 * 32 + 1));
    for (const int lanes : {1, 2, 16}) {
      for (int alignment = ir::bytes_of(dtype); alignment <= 16; alignment *= 2) {
        const int skipped = alignment / ir::bytes_of(dtype);
        const int out =
            trial.destination(fmt::format("{} lanes aligned to {}", lanes, alignment), dtype, 32 * 32);
        const Id value = trial.load({in, offset, trial.integer(skipped), mask, alignment}, lanes);
        trial.store({out, offset, trial.integer(skipped), mask, alignment, /*streaming=*/lanes == 2}, value);
      }
    }
  }
  trial.check();
}

TEST_CASE("cuda: each lane may have its own mask and offset", "[cuda]") {
  constexpr int lanes = 4;
  constexpr int count = 32 * lanes;
  Trial trial(32);
  const Id first = trial.times(trial.thread(), lanes);
  const Id index = trial.lanewise(Op::add, {first, trial.lane(lanes)});
  const Id mask = is_not_multiple(trial, index, 3);
  const Id permuted = trial.lanewise(Op::rem, {trial.times(index, 37), trial.integer(count)});
  const Id wild = wild_unless(trial, mask, permuted);
  for (const DType dtype : stored_dtypes) {
    const int in = trial.source(samples(dtype, count + 1));
    const auto out = [&](const char* name) { return trial.destination(name, dtype, count); };
    const int size = ir::bytes_of(dtype);
    const int aligned = std::min(16, lanes * size);
    trial.store({out("masked"), first, -1, mask, aligned}, trial.load({in, first, -1, mask, aligned}, lanes));
    trial.write("gathered",
                trial.load({in, trial.cast(permuted, DType::int64), trial.integer(1), -1, size}, lanes));
    trial.store({out("masked gather"), first, -1, mask, aligned},
                trial.load({in, wild, trial.integer(1), mask, size}, lanes));
    trial.store({out("scattered"), wild, -1, mask, size}, trial.load({in, first, -1, -1, aligned}, lanes));
    trial.store({out("never"), first, -1, trial.integer(0, {DType::bool_}), aligned},
                trial.load({in, index}, lanes));
  }
  trial.check();
}

TEST_CASE("cuda: a thread reads back what it wrote", "[cuda]") {
  Trial trial(32);
  const Place own{.buffer = trial.destination("in place", DType::int32, 128),
                  .offset = trial.times(trial.thread(), 4),
                  .alignment = 16};
  const Id loop = trial.loop(trial.integer(0), trial.argument(Scalar::of_int(DType::int32, 3)), {});
  trial.store(own, trial.scaled(trial.load(own, 4), 3, loop));
  trial.add(Code::end_loop, {}, {loop});
  trial.write("read back", trial.load(own, 4));
  trial.check();
}

TEST_CASE("cuda: offset and displacement are added without wrapping", "[cuda]") {
  constexpr std::int64_t far = ir::highest(DType::int32);
  Trial trial(1);
  const int out = trial.destination("far", DType::uint8, 1);
  trial.store({out, trial.argument(Scalar::of_int(DType::int32, far)), trial.integer(far)},
              trial.integer(42, {DType::uint8}));
  if (!has_compiler()) return;
  const auto queue = open_gpu();
  const auto kernel = (queue ? queue->target() : target("sm_90")).compile(trial.loops);
  REQUIRE(kernel != nullptr);
  if (!queue) return;

  const auto memory = queue->allocate(1);
  const std::array<std::uint64_t, 2> words{reinterpret_cast<std::uint64_t>(memory.get()) - 2 * far, far};
  queue->launch(*kernel, words, 1);
  std::uint8_t byte = 0;
  queue->download(&byte, memory.get(), 1);
  CHECK(byte == 42);
}

TEST_CASE("cuda: masked accesses are 16 bytes wide and have no branches", "[cuda]") {
  Trial trial(128);
  const int in = trial.source(samples(DType::bfloat16, 8));
  const int out = trial.destination("doubled", DType::bfloat16, 8);
  const Id offset = trial.times(trial.thread(), 8);
  for (int part = 0; part < 4; ++part) {
    const Id mask = trial.lanewise(Op::lt, {offset, trial.argument(Scalar::of_int(DType::int32, 0))});
    const Id x =
        trial.cast(trial.load({in, offset, trial.integer(1024 * part), mask, 16}, 8), DType::float32);
    trial.store({out, offset, trial.integer(1024 * part), mask, 16},
                trial.cast(trial.lanewise(Op::add, {x, x}), DType::bfloat16));
  }
  if (!has_compiler()) return;
  const std::string ptx = target("sm_90").assembly(trial.loops);
  CHECK(occurrences(ptx, "@p ld.global.nc.v4") == 4);
  CHECK(occurrences(ptx, "@p st.global.v4") == 4);
  CHECK(occurrences(ptx, "cvt.rn.bf16x2.f32") == 16);
  CHECK(occurrences(ptx, "bra") == 0);
}

TEST_CASE("cuda: shuffles pick lanes", "[cuda]") {
  Trial trial(32);
  for (const DType dtype : all_dtypes()) {
    const Id a = trial.read(samples(dtype, 128), 4);
    const Id b = trial.read(samples(dtype, 129), 4);
    trial.write("reversed", trial.shuffle({a}, {3, 2, 1, 0}));
    trial.write("interleaved", trial.shuffle({a, b}, {0, 4, 1, 5, 2, 6, 3, 7}));
    trial.write("splat of one", trial.splat(trial.shuffle({a, b}, {6}), 2));
  }
  trial.check();
}

TEST_CASE("cuda: loops nest, and assign their carries at the same time", "[cuda]") {
  Trial trial(32, 2);
  const Id a = trial.read(samples(DType::int32, 128), 2);
  const Id b = trial.read(samples(DType::int32, 129), 2);
  const Id outer = trial.loop(trial.integer(-2), trial.lanewise(Op::add, {trial.block(), trial.integer(4)}),
                              {a, b, trial.integer(0, {DType::int64})});
  // It has no turns until the outer counter is positive.
  const Id inner = trial.loop(trial.integer(0, {DType::int64}), trial.cast(outer, DType::int64), {outer + 3});
  trial.add(Code::end_loop, {}, {inner, trial.scaled(inner + 1, 5, inner)});
  trial.add(Code::end_loop, {},
            {outer, trial.shuffle({outer + 2}, {1, 0}), trial.scaled(outer + 1, 3, outer),
             trial.result(inner + 1)});
  for (int carry = 1; carry <= 3; ++carry) {
    trial.write(fmt::format("carry {}", carry), trial.result(outer + carry));
  }
  trial.check();
}

TEST_CASE("cuda: the threads of a warp exchange every dtype", "[cuda]") {
  Trial trial(64);
  const Id source = trial.scaled(trial.thread(), 5, trial.integer(-9));
  for (const DType dtype : all_dtypes()) {
    trial.write("exchanged", trial.add(Code::exchange, {dtype}, {trial.read(samples(dtype, 64)), source}));
  }
  trial.check();
}

TEST_CASE("cuda: a block shares memory across a barrier", "[cuda]") {
  constexpr int threads = 128;
  constexpr int lanes = 4;
  Trial trial(threads, 3);
  const Id thread = trial.thread();
  const Id opposite = trial.scaled(thread, -lanes, trial.integer((threads - 1) * lanes));
  const Id transposed = trial.scaled(trial.lane(lanes), threads, thread);
  const Id mask = is_not_multiple(trial, thread, 5);
  for (const DType dtype : stored_dtypes) {
    const int tile = trial.local(ir::Space::shared, dtype, threads * lanes);
    const int aligned = std::min(16, lanes * ir::bytes_of(dtype));
    const Place own{tile, trial.times(thread, lanes), -1, mask, aligned};
    trial.store({tile, own.offset, -1, -1, aligned}, trial.read(samples(dtype, 3 * threads * lanes), lanes));
    trial.store(own, trial.shuffle({trial.load(own, lanes)}, {1, 2, 3, 0}));
    trial.add(Code::barrier);
    trial.write("opposite", trial.load({tile, opposite, -1, -1, aligned}, lanes));
    trial.write("transposed", trial.load({tile, transposed}, lanes));
  }
  trial.check();
}

TEST_CASE("cuda: the blocks of a cluster read each other's memory", "[cuda]") {
  const int cluster = GENERATE(1, 2, 8);
  Trial trial(64, 2 * cluster, cluster);
  const Id thread = trial.thread();
  const Id rank =
      trial.lanewise(Op::rem, {trial.lanewise(Op::add, {thread, trial.block()}), trial.integer(cluster)});
  const Id mask = is_not_multiple(trial, thread, 3);
  for (const DType dtype : stored_dtypes) {
    const int partials = trial.local(ir::Space::shared, dtype, 65);
    const Id own = trial.read(samples(dtype, 128 * cluster));
    trial.store({partials, thread, trial.integer(1)}, own);
    trial.add(Code::cluster_barrier);
    trial.write("peer", trial.access(Code::load_peer, {dtype},
                                     {partials, trial.times(thread, -1), trial.integer(64)}, rank));
    const Id masked = trial.access(Code::load_peer, {dtype},
                                   {partials, wild_unless(trial, mask, thread), trial.integer(1), mask},
                                   wild_unless(trial, mask, rank));
    trial.write("masked peer", trial.lanewise(Op::select, {mask, masked, own}));
  }
  trial.add(Code::cluster_barrier);  // a block's shared memory goes when it ends
  trial.check();
}

}  // namespace
}  // namespace sinter::cuda::testing
