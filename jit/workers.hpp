// The threads that a context may use: the host's executor or else oneTBB's, up to its limit.
#pragma once

#include <sinter/context.hpp>

#include <cstdint>
#include <functional>
#include <memory>

namespace sinter::runtime {

class Workers {
 public:
  explicit Workers(const Options& options);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  // How many ranges can be worked on at once.
  int concurrency() const;

  // Calls `work(begin, end)` on ranges that cover [0, count), and passes on an exception that it throws.
  template <class Work>
  void share_out(std::int64_t count, const Work& work) const {
    if (count < 2 || limit_ == 1) {
      work(0, count);
    } else {
      on_threads(count, std::cref(work));  // by reference, it needs no heap
    }
  }

  // The same, calling `work(index)`.
  template <class Work>
  void for_each(std::int64_t count, const Work& work) const {
    share_out(count, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t index = begin; index < end; ++index) work(index);
    });
  }

 private:
  using RangeWork = std::function<void(std::int64_t, std::int64_t)>;
  struct Arena;

  void on_threads(std::int64_t count, const RangeWork& work) const;
  void on_executor(std::int64_t count, const RangeWork& work) const;

  int limit_;  // 0 for none
  std::shared_ptr<Executor> executor_;
  std::unique_ptr<Arena> arena_;  // without one, oneTBB works in the caller's
};

}  // namespace sinter::runtime
