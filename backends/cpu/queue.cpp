#include "backends/cpu/queue.hpp"

#include "backends/cpu/program.hpp"
#include "ir/float_mode.hpp"
#include "jit/exit.hpp"

#include <tbb/blocked_range.h>
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <mutex>
#include <optional>

namespace sinter::cpu {
namespace {

constexpr std::int64_t copy_task_bytes = std::int64_t{1} << 20;

// oneTBB prints a warning if an arena asks for more than this.
int most_threads() {
  const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::min<std::size_t>(allowed, tbb::info::default_concurrency()));
}

runtime::Fault run(const Program& program, std::span<const std::uint64_t> words, std::int64_t begin,
                   std::int64_t end) {
  const ir::DefaultFloatMode mode;
  return program.run(words, begin, end);
}

class Queue final : public runtime::Queue {
 public:
  Queue(const runtime::Target& target, Pool& pool, int threads)
      : target_(target), pool_(pool), serial_(threads == 1 || runtime::is_exiting()) {
    if (!serial_) threads_ = threads == 0 ? most_threads() : std::min(threads, most_threads());
    if (!serial_ && threads > 1) arena_.emplace(threads_);
  }

  const runtime::Target& target() const override { return target_; }
  int threads() const override { return threads_; }
  runtime::Allocation allocate(std::int64_t bytes) override { return pool_.allocate(bytes); }

  void launch(const runtime::Executable& kernel, std::span<const std::uint64_t> words,
              std::int64_t blocks) override {
    const auto& program = static_cast<const Program&>(kernel);
    const runtime::Fault fault =
        is_serial(blocks) ? run(program, words, 0, blocks) : run_on_threads(program, words, blocks);
    if (fault.kind != 0) runtime::raise(fault);
  }

  void upload(void* to, const void* from, std::int64_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::int64_t bytes) override { copy(to, from, bytes); }

  void copy(void* to, const void* from, std::int64_t bytes) override {
    const auto copy_range = [=](std::int64_t begin, std::int64_t end) {
      std::copy(static_cast<const std::byte*>(from) + begin, static_cast<const std::byte*>(from) + end,
                static_cast<std::byte*>(to) + begin);
    };
    if (is_serial(bytes / copy_task_bytes)) return copy_range(0, bytes);
    share_out(bytes, copy_task_bytes, copy_range);
  }

  void synchronize() override {}
  void check() override {}

 private:
  bool is_serial(std::int64_t tasks) const { return tasks < 2 || serial_ || runtime::is_exiting(); }

  // The lowest block's fault wins, so that the error does not depend on the number of threads.
  [[gnu::noinline]] runtime::Fault run_on_threads(const Program& program,
                                                  std::span<const std::uint64_t> words, std::int64_t blocks) {
    std::mutex mutex;
    runtime::Fault first_fault;
    std::int64_t first_begin = blocks;
    share_out(blocks, 1, [&](std::int64_t begin, std::int64_t end) {
      const runtime::Fault fault = run(program, words, begin, end);
      if (fault.kind == 0) return;
      const std::scoped_lock lock(mutex);
      if (begin > first_begin) return;
      first_begin = begin;
      first_fault = fault;
    });
    return first_fault;
  }

  // Calls `work(begin, end)` on ranges that cover [0, count).
  template <class Work>
  void share_out(std::int64_t count, std::int64_t grain, const Work& work) {
    using Range = tbb::blocked_range<std::int64_t>;
    const auto loop = [&] {
      // A cancelled task group of the host's must not leave a result half written.
      tbb::task_group_context group(tbb::task_group_context::isolated);
      tbb::parallel_for(
          Range(0, count, grain), [&](Range range) { work(range.begin(), range.end()); }, group);
    };
    // While it waits, the caller must not pick up one of the host's tasks, which might call sinter in turn.
    arena_ ? arena_->execute(loop) : tbb::this_task_arena::isolate(loop);
  }

  const runtime::Target& target_;
  Pool& pool_;
  int threads_ = 1;
  bool serial_;
  std::optional<tbb::task_arena> arena_;  // without one, work runs in the caller's
};

}  // namespace

std::unique_ptr<runtime::Queue> make_queue(const runtime::Target& target, Pool& pool, int threads) {
  return std::make_unique<Queue>(target, pool, threads);
}

}  // namespace sinter::cpu
