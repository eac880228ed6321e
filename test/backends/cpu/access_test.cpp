// Loads and stores in every form of offset and mask.
#include "backends/cpu/backend.hpp"
#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace sinter::cpu::testing {
namespace {

using ir::Op;
using ir::Scalar;
using Id = ir::InstrId;
using Values = std::vector<std::int64_t>;

// Copies through `place`, once as a load and once as a store.
void copy_both_ways(Sketch& s, DType dtype, int lanes, Place place) {
  const int size = 8 * lanes;
  const Place plain{.buffer = -1, .offset = s.times(s.block(), lanes)};
  const auto in = [](Place where, int buffer) {
    where.buffer = buffer;
    return where;
  };
  const int source = s.global(Array::counting(dtype, size));
  Id loaded = s.load(in(place, source), lanes);
  if (place.mask >= 0) {
    const Id mask = s.type(place.mask).lanes == lanes ? place.mask : s.splat(place.mask, lanes);
    loaded = s.op(Op::select, {mask, loaded, s.integer(-1, {dtype, lanes})});
  }
  s.store(in(plain, s.global({dtype, size})), loaded);
  s.store(in(place, s.global({dtype, size})), s.load(in(plain, source), lanes));
}

TEST_CASE("accesses agree with the interpreter under every mask", "[cpu]") {
  const DType dtype = GENERATE(DType::uint8, DType::float16, DType::float32, DType::int64);
  const int lanes = GENERATE(1, 2, 4, 16);
  const DType index = lanes == 4 ? DType::int64 : DType::int32;
  CAPTURE(ir::info(dtype).name, lanes);

  // Of four blocks, the first two are whole, the third is ragged and the last is off.
  Sketch s;
  const Id start = s.times(s.block(), lanes);
  const Id element = s.op(Op::add, {s.splat(start, lanes), s.lane(lanes)});
  const Id displacement = s.argument(Scalar::of_int(index, 7 * lanes));
  const Id consecutive = s.plus(start, -5 * lanes);
  const Id scattered = s.times(element, -1);
  for (const Id mask : {-1, s.below(s.block(), 2), s.below(element, (5 * lanes / 2) + 1)}) {
    for (Id offset : {consecutive, scattered}) {
      if (index == DType::int64) offset = s.cast(offset, index);
      copy_both_ways(s, dtype, lanes,
                     {.buffer = -1, .offset = offset, .displacement = displacement, .mask = mask});
    }
  }
  check_agreement(s, 4);
}

TEST_CASE("what is masked off is not touched", "[cpu]") {
  const DType dtype = GENERATE(DType::uint8, DType::float32);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* const pages = static_cast<std::byte*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_NONE) == 0);
  std::byte* const last_three = pages + page - (3L * ir::bytes_of(dtype));

  Sketch s;
  const int buffer = s.global({dtype, 3});
  const Id count = s.argument(Scalar::of_int(DType::int32, 3));
  const Id first_three = s.op(Op::lt, {s.lane(8), s.splat(count, 8)});
  const Id never = s.below(count, 0);
  for (const Place place :
       {Place{.buffer = buffer, .mask = first_three},
        Place{.buffer = buffer, .offset = s.lane(8), .mask = first_three},
        Place{.buffer = buffer, .offset = count, .mask = never},
        Place{.buffer = buffer, .offset = s.lane(8), .displacement = count, .mask = never}}) {
    s.store(place, s.plus(s.load(place, 8), 1));
  }
  s.access(ir::Code::prefetch, {dtype}, {buffer, count});
  s.words[0] = std::bit_cast<std::uint64_t>(last_three);

  for (const CpuIsa isa : available_isas()) {
    std::fill(pages, pages + page, std::byte{});
    const auto queue = backend().open(0, {.cpu_isa = isa});
    queue->launch(*queue->target().compile(s.loops), s.words, 1);
    CHECK(Scalar::load(dtype, pages + page - ir::bytes_of(dtype)).as_int() == 2);
  }
  munmap(pages, 2 * page);
}

TEST_CASE("an offset and a displacement are added without wrapping", "[cpu]") {
  constexpr std::int64_t large = 0x7fffff00;
  Sketch s;
  const int in = s.global(Array::counting(DType::int32, 8));
  const Id shift = s.argument(Scalar::of_int(DType::int32, large));
  const Id offsets = s.op(Op::add, {s.splat(shift, 4), s.lane(4)});
  const int whole = s.output(s.load({in, shift, shift}, 4));
  const int gathered = s.output(s.load({in, offsets, shift, s.below(offsets, large + 4)}, 4));

  for (const CpuIsa isa : available_isas()) {
    std::vector<Array> memory = s.arrays;
    std::vector<std::uint64_t> words = s.words_for(memory);
    words[0] -= 2 * large * sizeof(std::int32_t);
    const auto queue = backend().open(0, {.cpu_isa = isa});
    queue->launch(*queue->target().compile(s.loops), words, 1);
    CHECK(memory[whole].integers() == Values{1, 2, 3, 4});
    CHECK(memory[gathered].integers() == Values{1, 2, 3, 4});
  }
}

TEST_CASE("each task has aligned scratch buffers of its own, larger than a stack", "[cpu]") {
  constexpr int blocks = 8;
  constexpr int count = (1 << 20) + 1;
  Sketch s;
  const int out = s.global({DType::int32, blocks});
  const int small = s.local(ir::Space::scratch, DType::uint8, 3);
  const int large = s.local(ir::Space::scratch, DType::int32, count);
  const Place far_end{.buffer = large, .offset = s.integer(count - 17), .alignment = 64};
  s.store({small}, s.cast(s.block(), DType::uint8));
  s.store({large}, s.integer(-1));
  s.store(far_end, s.times(s.splat(s.block(), 16), 10));
  const Id kept = s.shuffle({s.load(far_end, 16)}, {15});
  s.store({out, s.block()}, s.op(Op::add, {kept, s.cast(s.load({small}), DType::int32)}));
  CHECK(check_agreement(s, blocks)[out].integers() == Values{0, 11, 22, 33, 44, 55, 66, 77});
}

TEST_CASE("streaming stores bypass the caches", "[cpu]") {
  Sketch s;
  const int in = s.global(Array::counting(DType::float32, 64));
  const int out = s.global({DType::float32, 64});
  const Id offset = s.times(s.block(), 16);
  s.store({.buffer = out, .offset = offset, .alignment = 64, .streaming = true}, s.load({in, offset}, 16));
  CHECK(check_agreement(s, 4)[out].integers() == s.arrays[in].integers());

  const runtime::Target* const avx512 = backend().find_target("avx512");
  if (avx512 == nullptr || compiled_isas().empty()) return;
  const std::string assembly = avx512->assembly(s.loops);
  CAPTURE(assembly);
  CHECK(assembly.find("vmovntps\t%zmm") != std::string::npos);
}

}  // namespace
}  // namespace sinter::cpu::testing
