#include "backends/cpu/image.hpp"

#include "backends/cpu/backend.hpp"
#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

#include <random>

#ifdef __x86_64__

namespace sinter::cpu::testing {
namespace {

using ir::Op;
using ir::Scalar;
using Id = ir::InstrId;

const runtime::Target& target_of(CpuIsa isa) { return *backend().find_target(std::string(name_of(isa))); }

template <class Expected, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "no error";
}

// It has constants, calls the C library, passes its result through scratch memory, and streams it out.
Sketch busy_kernel() {
  Sketch s;
  std::vector<Scalar> angles;
  for (int i = 0; i < 16; ++i) angles.push_back(Scalar::of_float(DType::float32, i % 2 == 0 ? i : i * 1e30));
  const int in = s.global({DType::float32, angles});
  const int out = s.global({DType::float32, 16});
  const int scratch = s.local(ir::Space::scratch, DType::float32, 100);
  const Id x = s.load({in}, 16);
  s.store({scratch}, s.op(Op::add, {s.op(Op::sin, {x}), s.op(Op::cos, {x})}));
  s.store({.buffer = out, .alignment = 64, .streaming = true}, s.load({scratch}, 16));
  return s;
}

std::vector<Array> run_image(const Sketch& sketch, CpuIsa isa) {
  std::vector<Array> memory = sketch.arrays;
  const auto kernel = target_of(isa).load(target_of(isa).image(sketch.loops));
  backend().open(0, {.cpu_isa = isa})->launch(*kernel, sketch.words_for(memory), 1);
  return memory;
}

TEST_CASE("a loaded image gives the bits of the compiled kernel", "[cpu][image]") {
  const Sketch s = busy_kernel();
  for (const CpuIsa isa : compiled_isas()) {
    const Image image = decode(target_of(isa).image(s.loops), choose_isa(isa));
    CHECK(image.streams);
    CHECK(image.scratch_bytes == 448);
    CHECK(std::ranges::count(image.code.imports, "sinf", &FlatCode::Import::name) == 1);

    const Array wanted = s.run(isa)[1];
    const Array got = run_image(s, isa)[1];
    for (int i = 0; i < 16; ++i) CHECK(got[i].bits == wanted[i].bits);
    CHECK(got[0].bits == Scalar::of_float(DType::float32, 1).bits);
  }
}

TEST_CASE("a loaded image reports its fault", "[cpu][image]") {
  Sketch s;
  const Id index = s.argument(Scalar::of_int(DType::int64, 12));
  const Id limit = s.integer(7, {DType::int64});
  s.add(ir::Code::fault, {}, {s.op(Op::le, {limit, index}), index, limit}, 1);
  for (const CpuIsa isa : compiled_isas()) {
    const std::string wanted = error_of<Error>([&] { s.run(isa); });
    CHECK(wanted != "no error");
    CHECK(error_of<Error>([&] { run_image(s, isa); }) == wanted);
  }
}

TEST_CASE("an image loads only where it can run", "[cpu][image]") {
  const Sketch s = busy_kernel();
  CHECK_THROWS_AS(target_of(CpuIsa::interpreter).image(s.loops), DeviceError);
  CHECK_THROWS_AS(target_of(CpuIsa::interpreter).load(""), DeviceError);
  if (compiled_isas().empty()) return;
  const std::string image = target_of(CpuIsa::avx512).image(s.loops);
  CHECK(error_of<FileError>([&] { target_of(CpuIsa::portable).load(image); }) ==
        "a kernel's image is for level 4 of x86-64, but portable is level 1");
  CHECK(error_of<DeviceError>([&] { target_of(CpuIsa::avx512).load(image); }) ==
        (best_isa().id == CpuIsa::avx512
             ? "no error"
             : "a kernel was compiled for avx512, but the best that this processor runs is " +
                   std::string(name_of(best_isa().id))));
}

// Stored files hold this layout, so the bytes must never change.
TEST_CASE("an image that was written from the documented layout runs", "[cpu][image]") {
  using namespace std::string_view_literals;
  constexpr std::string_view image =
      "\1\0\0\0\1\0\0\0\0\0\0\0\x08\0\0\0\0\0\0\0\0\0\0\0"  // kind, level, flags, entry, scratch
      "\x21\0\0\0\0\0\0\0\0\0\0\0"                          // 33 bytes of code, which start with a slot
      "\x53\x48\x8b\x1f"                                    // push rbx; mov rbx, [rdi]
      "\xf3\x0f\x10\x03"                                    // movss xmm0, [rbx]
      "\xff\x15\xea\xff\xff\xff"                            // call [slot]
      "\xf3\x0f\x11\x03\x5b\xc3\xcc\xcc\xcc\xcc\xcc"        // movss [rbx], xmm0; pop rbx; ret
      "\1\0\0\0\0\0\0\0\5\0\0\0sqrtf"sv;
  Array value(DType::float32, {Scalar::of_float(DType::float32, 49)});
  backend()
      .open(0, {.cpu_isa = CpuIsa::portable})
      ->launch(*target_of(CpuIsa::portable).load(image), std::array{value.word()}, 1);
  CHECK(value[0].bits == Scalar::of_float(DType::float32, 7).bits);
}

TEST_CASE("a malformed image is refused", "[cpu][image]") {
  if (compiled_isas().empty()) return;
  const Isa& isa = choose_isa(CpuIsa::portable);
  const runtime::Target& target = target_of(isa.id);
  const std::string bytes = target.image(busy_kernel().loops);
  const auto is_refused = [&](const std::string& image) {
    return error_of<FileError>([&] { target.load(image); }) != "no error";
  };
  for (std::size_t size = 0; size < bytes.size(); ++size)
    if (!is_refused(bytes.substr(0, size))) FAIL("the first " << size << " bytes load");
  CHECK(is_refused(bytes + '\0'));

  const auto changed = [&](auto change) {
    Image image = decode(bytes, isa);
    change(image);
    return encode(image, isa);
  };
  CHECK_FALSE(is_refused(changed([](Image&) {})));
  CHECK(is_refused(changed([](Image& i) { i.code.entry = i.code.bytes.size(); })));
  CHECK(is_refused(changed([](Image& i) { i.scratch_bytes = -64; })));
  CHECK(is_refused(changed([](Image& i) { i.code.imports[0].slot = i.code.bytes.size() - 7; })));
  CHECK(is_refused(changed([](Image& i) { i.code.imports[0].slot = 0xffffffff; })));
  CHECK(is_refused(changed([](Image& i) { i.code.imports[0].name = "not_in_libm"; })));
  CHECK(is_refused(changed([](Image& i) { i.code.imports[0].name += '\0'; })));

  // The fields lie at the two ends. Any other error, or a crash, fails the test.
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string image = bytes;
    const std::size_t place = random() % 32;
    image[trial % 2 == 0 ? place : image.size() - 1 - place] = static_cast<char>(random());
    refused += is_refused(image) ? 1 : 0;
  }
  CHECK(refused > 1000);
}

}  // namespace
}  // namespace sinter::cpu::testing

#endif
