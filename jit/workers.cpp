#include "jit/workers.hpp"

#include "jit/exit.hpp"

#include <sinter/error.hpp>

#include <fmt/format.h>
#include <tbb/blocked_range.h>
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <exception>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace sinter::runtime {
namespace {

// oneTBB prints a warning if an arena asks for more than this.
int most_threads() {
  if (is_exiting()) return 1;
  const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return static_cast<int>(std::min<std::size_t>(allowed, tbb::info::default_concurrency()));
}

// Tells ThreadSanitizer of an order that libtbb keeps, where it cannot see.
struct Handover {
#ifdef __SANITIZE_THREAD__
  void give() { __tsan_release(this); }
  void take() { __tsan_acquire(this); }
#else
  void give() {}
  void take() {}
#endif
};

}  // namespace

struct Workers::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

Workers::Workers(const Options& options) : limit_(options.threads), executor_(options.executor) {
  if (limit_ > 1 && !executor_ && !is_exiting()) arena_ = std::make_unique<Arena>(concurrency());
}

Workers::~Workers() = default;

int Workers::concurrency() const {
  if (limit_ == 1) return 1;
  const int offered = executor_ ? std::max(executor_->concurrency(), 1) : most_threads();
  return limit_ == 0 ? offered : std::min(offered, limit_);
}

void Workers::on_threads(std::int64_t count, const RangeWork& work) const {
  if (executor_) return concurrency() == 1 ? work(0, count) : on_executor(count, work);
  if (is_exiting()) return work(0, count);
  using Range = tbb::blocked_range<std::int64_t>;
  Handover start, finish;
  const auto part = [&](Range range) {
    start.take();
    work(range.begin(), range.end());
    finish.give();
  };
  const auto loop = [&] {
    // A cancelled task group of the host's must not leave a result half written.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::parallel_for(Range(0, count), part, group);
  };
  start.give();
  // While it waits, the caller must not pick up one of the host's tasks, which might call sinter in turn.
  arena_ ? arena_->execute(loop) : tbb::this_task_arena::isolate(loop);
  finish.take();
}

void Workers::on_executor(std::int64_t count, const RangeWork& work) const {
  // An executor is held to the limit by being given no more tasks than that.
  const std::int64_t tasks = limit_ == 0 ? count : std::min<std::int64_t>(count, limit_);
  const auto start_of = [&](std::int64_t task) { return task * count / tasks; };
  std::atomic<std::int64_t> covered = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto guarded = [&](std::int64_t begin, std::int64_t end) {
    try {
      if (begin < 0 || begin > end || end > tasks)
        throw ValueError(
            fmt::format("Executor: ranges must lie within [0, {}), but one is [{}, {})", tasks, begin, end));
      if (begin < end) tasks == count ? work(begin, end) : work(start_of(begin), start_of(end));
      covered += end - begin;
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  executor_->parallel_for(tasks, std::cref(guarded));
  if (failure) std::rethrow_exception(failure);
  if (covered != tasks)
    throw ValueError(fmt::format("Executor: ranges must cover [0, {}) once, but they hold {} in all", tasks,
                                 covered.load()));
}

}  // namespace sinter::runtime
