#include "backends/cpu/target.hpp"

#include "backends/cpu/candidates.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/host_program.hpp"
#include "backends/cpu/image.hpp"
#include "backends/cpu/interpreter.hpp"
#include "backends/cpu/limits.hpp"
#include "backends/cpu/program.hpp"
#include "ir/float_mode.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace sinter::cpu {
namespace {

// This thread's scratch memory, which would not fit a small stack. It hangs on a POSIX key since a
// thread_local is gone by the time the host's static destructors, which may call sinter, run.
void* thread_scratch(std::int64_t bytes) {
  struct alignas(scratch_alignment) Header {
    std::int64_t capacity;
  };
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    ensure(pthread_key_create(&created, std::free) == 0, "the process has no thread-local key left");
    return created;
  }();

  auto* header = static_cast<Header*>(pthread_getspecific(key));
  if (header == nullptr || header->capacity < bytes) {
    void* const larger = std::aligned_alloc(scratch_alignment, sizeof(Header) + bytes);
    if (larger == nullptr || pthread_setspecific(key, larger) != 0) {
      std::free(larger);
      throw MemoryError(fmt::format("out of memory: cannot allocate {} bytes of scratch on cpu", bytes));
    }
    std::free(header);
    header = new (larger) Header{bytes};
  }
  return header + 1;
}

// Streaming stores are weakly ordered. This waits until other threads can see them, which takes too long to
// do after every block.
void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#else
  std::atomic_thread_fence(std::memory_order_release);
#endif
}

bool streams(const ir::Loops& loops) { return std::ranges::any_of(loops.instrs, &ir::Instr::streaming); }

class CompiledProgram final : public Program {
 public:
  CompiledProgram(MachineCode code, bool streams) : code_(std::move(code)), streams_(streams) {}

  runtime::Fault run(std::span<const std::uint64_t> words, std::int64_t begin,
                     std::int64_t end) const override {
    void* const scratch = code_.scratch_bytes > 0 ? thread_scratch(code_.scratch_bytes) : nullptr;
    runtime::Fault fault;
    for (std::int64_t block = begin; block < end; ++block) {
      code_.entry(words.data(), static_cast<std::int32_t>(block), scratch, &fault);
    }
    if (streams_) finish_streaming();
    return fault;
  }

 private:
  MachineCode code_;
  bool streams_;
};

class Target : public runtime::Target {
 public:
  explicit Target(const Isa& isa) : isa_(isa), name_(name_of(isa.id)) {}

  const std::string& name() const override { return name_; }
  const ir::Machine& machine() const override { return cpu::machine(); }
  ir::Limits limits() const override { return cpu::limits; }
  ir::Schedule schedule(const ir::Kernel& kernel, int threads) const override {
    return choose_schedule(kernel, isa_.unit, threads);
  }
  std::vector<ir::Schedule> candidates(const ir::Kernel& kernel, const ir::Schedule& around) const override {
    return cpu::candidates(kernel, around);
  }

 protected:
  const Isa& isa() const { return isa_; }

 private:
  const Isa& isa_;
  std::string name_;
};

class CompilingTarget final : public Target {
 public:
  using Target::Target;

  std::shared_ptr<const runtime::Executable> compile(const ir::Loops& loops) const override {
    if (loops.host_kernel) return host_program(*loops.host_kernel);
    return std::make_shared<CompiledProgram>(translate(&Compiler::compile, loops), streams(loops));
  }
  std::string source(const ir::Loops& loops) const override { return translate(&Compiler::source, loops); }
  std::string assembly(const ir::Loops& loops) const override {
    return translate(&Compiler::assembly, loops);
  }

  bool has_images() const override { return isa().x86_level != 0; }
  std::string image(const ir::Loops& loops) const override {
    if (!has_images()) refuse_images();
    const ObjectCode object = translate(&Compiler::object, loops);
    return encode({flatten(object.elf), object.scratch_bytes, streams(loops)}, isa());
  }
  std::shared_ptr<const runtime::Executable> load(std::string_view bytes) const override {
    if (!has_images()) refuse_images();
    const Image image = decode(bytes, isa());
    if (!isa().runs_here)
      throw DeviceError(
          fmt::format("a kernel was compiled for {}, but the best that this processor runs is {}", name(),
                      name_of(best_isa().id)));
    return std::make_shared<CompiledProgram>(map(image), image.streams);
  }
  // LLVM tunes its code for this processor.
  std::string toolchain() const override { return compiler_build() + processor_model(); }

 private:
  template <class Result>
  Result translate(Result (Compiler::*stage)(const ir::Loops&, const Isa&), const ir::Loops& loops) const {
    const ir::DefaultFloatMode mode;  // constants are folded on this thread
    return (compiler().*stage)(expand_math(loops, isa().math), isa());
  }
};

// The loops themselves are all the code there is.
class InterpretingTarget final : public Target {
 public:
  using Target::Target;

  std::shared_ptr<const runtime::Executable> compile(const ir::Loops& loops) const override {
    return loops.host_kernel ? host_program(*loops.host_kernel) : interpreted_program(loops);
  }
  std::string source(const ir::Loops& loops) const override { return ir::to_string(loops); }
  std::string assembly(const ir::Loops& loops) const override { return ir::to_string(loops); }
};

}  // namespace

std::unique_ptr<runtime::Target> make_target(const Isa& isa) {
  if (isa.id == CpuIsa::interpreter) return std::make_unique<InterpretingTarget>(isa);
  return std::make_unique<CompilingTarget>(isa);
}

}  // namespace sinter::cpu
