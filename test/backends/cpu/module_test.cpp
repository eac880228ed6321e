// What holds only of a build with the LLVM module.
#include "backends/cpu/backend.hpp"
#include "backends/cpu/compiler.hpp"
#include "test/backends/cpu/harness.hpp"
#include "test/support/catch.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <fstream>
#include <iostream>
#include <string>

namespace sinter::cpu::testing {
namespace {

using ir::Code;
using ir::Op;
using ir::Scalar;
using Id = ir::InstrId;
using Values = std::vector<std::int64_t>;

std::int64_t executable_bytes() {
  std::ifstream maps("/proc/self/maps");
  std::int64_t bytes = 0;
  std::string range;
  std::string permissions;
  std::string rest;
  while (maps >> range >> permissions && std::getline(maps, rest)) {
    if (permissions[2] != 'x') continue;
    const std::string end = range.substr(range.find('-') + 1);
    bytes += static_cast<std::int64_t>(std::stoull(end, nullptr, 16) - std::stoull(range, nullptr, 16));
  }
  return bytes;
}

// A GPU machine may have been given the library without it. scripts/test makes sure that it is installed.
bool skips_without_module() {
  if (backend().is_available(0, {.cpu_isa = CpuIsa::portable})) return false;
  std::cout << "SKIPPED LLVM module: not available here\n";
  return true;
}

TEST_CASE("the LLVM module prints source", "[cpu]") {
  if (skips_without_module()) return;
  Sketch s;
  s.output(s.op(Op::sqrt, {s.load({s.global({DType::float32, 4})}, 4)}));
  CHECK(backend().find_target("portable")->source(s.loops).find("llvm.sqrt.v4f32") != std::string::npos);
}

TEST_CASE("a kernel's code is unmapped when it is dropped", "[cpu]") {
  Sketch s;
  s.output(s.block());
  for (const CpuIsa isa : compiled_isas()) {
    const std::int64_t before = executable_bytes();
    const runtime::Target& target = *backend().find_target(std::string(name_of(isa)));
    auto kernel = target.compile(s.loops);
    CHECK(executable_bytes() > before);
    kernel.reset();
    CHECK(executable_bytes() == before);
#ifdef __x86_64__
    kernel = target.load(target.image(s.loops));
    CHECK(executable_bytes() > before);
    kernel.reset();
    CHECK(executable_bytes() == before);
#endif
  }
}

TEST_CASE("malformed loops are an error that the compiler survives", "[cpu]") {
  Sketch mismatched;
  const Id x = mismatched.argument(Scalar::of_int(DType::int32, 1));
  mismatched.output(mismatched.op(Op::add, {x, mismatched.cast(x, DType::int64)}));
  Sketch for_a_gpu;
  for_a_gpu.add(Code::barrier);
  Sketch sound;
  const int out = sound.output(sound.integer(7));

  for (const CpuIsa isa : compiled_isas()) {
    CHECK_THROWS_AS(mismatched.run(isa), InternalError);
    CHECK_THROWS_AS(for_a_gpu.run(isa), InternalError);
    CHECK(sound.run(isa)[out].integers() == Values{7});
  }
}

TEST_CASE("a failure inside LLVM is an error, not an abort", "[cpu]") {
  if (skips_without_module()) return;
  const Isa& portable = choose_isa(CpuIsa::portable);
  Sketch s;
  const Id x = s.argument(Scalar::of_float(DType::float32, 1));
  s.output(x);

#ifdef __x86_64__
  {
#ifdef __SANITIZE_ADDRESS__
    // LLVM is built without exceptions, so what it holds at a fatal error is lost.
    const __lsan::ScopedDisabler lost;
#endif
    Isa too_old = portable;
    too_old.llvm_processor = "i386";
    CHECK_THROWS_AS(compiler().compile(s.loops, too_old), InternalError);
  }
#endif
  CHECK(compiler().compile(s.loops, portable).entry != nullptr);

  const Id not_in_libm = s.add(Code::patch, s.type(x), {x, s.below(x, 0), x});
  s.loops.instrs[not_in_libm].op = Op::quantize;
  s.output(not_in_libm);
  CHECK_THROWS_AS(compiler().compile(s.loops, portable), InternalError);
}

}  // namespace
}  // namespace sinter::cpu::testing
