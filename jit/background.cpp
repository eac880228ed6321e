#include "jit/background.hpp"

#include <sinter/background.hpp>

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace sinter::runtime {
namespace {

// A job may be stuck in a callback of the host's, which must not keep the process from ending.
constexpr std::chrono::seconds patience_at_exit{3};

constinit thread_local bool is_in_job = false;

class Crew {
 public:
  // The child of a fork has none of its parent's threads, so it gets a crew of its own.
  static Crew& of_this_process() {
    static constinit std::atomic<Crew*> current = nullptr;
    Crew* crew = current.load();
    if (crew != nullptr && crew->process_ == getpid()) return *crew;
    auto fresh = std::make_unique<Crew>();
    fresh->inherited_ = crew;
    return current.compare_exchange_strong(crew, fresh.get()) ? *fresh.release() : *crew;
  }

  void add(const std::shared_ptr<Job>& job) {
    std::unique_lock lock(mutex_);
    if (is_dismissed_) {
      lock.unlock();
      return job->abandon();
    }
    waiting_.push_back(job);
    if (threads_ == most_threads_) return;
    try {
      std::thread([this] {
        pthread_setname_np(pthread_self(), "sinter-prepare");
        work();
      }).detach();
      ++threads_;
    } catch (const std::system_error&) {
      if (threads_ > 0) return;
      // With no thread to be had, the caller stands in for one.
      ++threads_;
      lock.unlock();
      work();
    }
  }

  void wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return threads_ == 0; });
  }

  void dismiss() {
    std::unique_lock lock(mutex_);
    if (std::exchange(is_dismissed_, true)) return;
    const auto dropped = std::exchange(waiting_, {});
    lock.unlock();
    for (const std::weak_ptr<Job>& each : dropped)
      if (const std::shared_ptr<Job> job = each.lock()) job->abandon();
    lock.lock();
    if (!is_in_job) idle_.wait_for(lock, patience_at_exit, [&] { return threads_ == 0; });
  }

 private:
  void work() {
    is_in_job = true;
    std::unique_lock lock(mutex_);
    while (!waiting_.empty()) {
      std::shared_ptr<Job> job = waiting_.front().lock();
      waiting_.pop_front();
      lock.unlock();
      if (job) job->run();
      job.reset();
      lock.lock();
    }
    is_in_job = false;
    if (--threads_ == 0) idle_.notify_all();
  }

  const pid_t process_ = getpid();
  // The parent's crew may have been in use, so it cannot be destroyed. Held here, it is not a leak.
  const Crew* inherited_ = nullptr;
  // The other half of the cores is for what the host does meanwhile.
  const unsigned most_threads_ = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U);
  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::weak_ptr<Job>> waiting_;
  unsigned threads_ = 0;
  bool is_dismissed_ = false;
};

// A compiler that a job has loaded registers its exit handlers after ours, so they would run first, under the
// job's feet. But the thread that exits destroys its thread-locals before any handler runs.
void dismiss_crew_at_exit() {
  struct Dismisser {
    ~Dismisser() { Crew::of_this_process().dismiss(); }
  };
  static const Dismisser for_any_thread;
  if (gettid() == getpid()) thread_local const Dismisser for_main_thread;
}

}  // namespace

void run_in_background(const std::shared_ptr<Job>& job) {
  // A job's callback might wait for this one, and there may be no other thread.
  if (is_in_job) return job->run();
  dismiss_crew_at_exit();
  Crew::of_this_process().add(job);
}

}  // namespace sinter::runtime

void sinter::finish_preparing() {
  if (!runtime::is_in_job) runtime::Crew::of_this_process().wait();
}
