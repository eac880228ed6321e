#include "backends/cpu/queue.hpp"

#include "backends/cpu/isa.hpp"
#include "backends/cpu/program.hpp"
#include "ir/float_mode.hpp"
#include "jit/allocator.hpp"
#include "jit/workers.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>

namespace sinter::cpu {
namespace {

constexpr std::int64_t copy_task_bytes = std::int64_t{1} << 20;

runtime::Fault run(const Program& program, std::span<const std::uint64_t> words, std::int64_t begin,
                   std::int64_t end) {
  const ir::DefaultFloatMode mode;
  return program.run(words, begin, end);
}

class Queue final : public runtime::Queue {
 public:
  Queue(const runtime::Target& target, Pool& pool, const Options& options)
      : target_(target),
        pool_(pool),
        allocator_(runtime::host_allocator(options, Device::cpu())),
        workers_(options) {}

  const runtime::Target& target() const override { return target_; }
  int threads() const override { return workers_.concurrency(); }
  std::string model() const override { return processor_model(); }

  runtime::Allocation allocate(std::int64_t bytes) override {
    if (!allocator_ || bytes == 0) return pool_.allocate(bytes);
    void* const memory = runtime::try_allocate(*allocator_, bytes, Device::cpu(), nullptr);
    if (memory == nullptr) runtime::throw_out_of_memory(bytes, Device::cpu());
    return {memory, [allocator = allocator_, bytes](void* address) {
              allocator->deallocate(address, bytes, Device::cpu(), nullptr);
            }};
  }

  runtime::Owner adopt(void* /*memory*/, runtime::Owner owner) override { return owner; }
  void announce(std::span<const runtime::Owner* const> /*memories*/, runtime::Use /*use*/) override {}

  void launch(const runtime::Executable& kernel, std::span<const std::uint64_t> words,
              std::int64_t blocks) override {
    if (const runtime::Fault fault = run_blocks(kernel, words, blocks); fault.kind != 0)
      runtime::raise(fault);
  }

  double time(std::span<const runtime::Launch> launches) override {
    const auto start = std::chrono::steady_clock::now();
    for (const auto& [kernel, words, blocks] : launches) run_blocks(*kernel, words, blocks);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void upload(void* to, const void* from, std::int64_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::int64_t bytes) override { copy(to, from, bytes); }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    const std::int64_t tasks = std::max<std::int64_t>(bytes / copy_task_bytes, 1);
    const auto start_of = [&](std::int64_t task) { return task == tasks ? bytes : task * copy_task_bytes; };
    workers_.share_out(tasks, [&](std::int64_t begin, std::int64_t end) {
      std::copy(static_cast<const std::byte*>(from) + start_of(begin),
                static_cast<const std::byte*>(from) + start_of(end),
                static_cast<std::byte*>(to) + start_of(begin));
    });
  }

  void synchronize() override {}
  void check() override {}

 private:
  runtime::Fault run_blocks(const runtime::Executable& kernel, std::span<const std::uint64_t> words,
                            std::int64_t blocks) {
    const auto& program = static_cast<const Program&>(kernel);
    return blocks < 2 ? run(program, words, 0, blocks) : run_on_threads(program, words, blocks);
  }

  // The lowest block's fault wins, so that the error does not depend on the number of threads.
  [[gnu::noinline]] runtime::Fault run_on_threads(const Program& program,
                                                  std::span<const std::uint64_t> words, std::int64_t blocks) {
    std::mutex mutex;
    runtime::Fault first_fault;
    std::int64_t first_begin = blocks;
    workers_.share_out(blocks, [&](std::int64_t begin, std::int64_t end) {
      const runtime::Fault fault = run(program, words, begin, end);
      if (fault.kind == 0) return;
      const std::scoped_lock lock(mutex);
      if (begin > first_begin) return;
      first_begin = begin;
      first_fault = fault;
    });
    return first_fault;
  }

  const runtime::Target& target_;
  Pool& pool_;
  std::shared_ptr<Allocator> allocator_;  // the host's, if it serves the CPU
  runtime::Workers workers_;
};

}  // namespace

std::unique_ptr<runtime::Queue> make_queue(const runtime::Target& target, Pool& pool,
                                           const Options& options) {
  return std::make_unique<Queue>(target, pool, options);
}

}  // namespace sinter::cpu
