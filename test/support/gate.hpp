// Holds planning back, so that a test can see what happens before a kernel is there.
#pragma once

#include <sinter/sinter.hpp>

#include <atomic>

namespace test {

// Its context is current while it lives, and whoever plans under that waits until the gate is open.
class Gate {
 public:
  explicit Gate(const sinter::Options& options = {}) : scope_(sinter::Context(guarded(options))) {}
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { open_and_finish(); }

  void wait_for_arrival() const { arrivals_.wait(0); }
  // How many kernels have come to it.
  int arrivals() const { return arrivals_; }

  void open() {
    is_open_ = true;
    is_open_.notify_all();
  }
  void open_and_finish() {
    open();
    sinter::finish_preparing();
  }

 private:
  sinter::Options guarded(sinter::Options options) {
    options.schedule = [this](const sinter::KernelReport& /*kernel*/) {
      ++arrivals_;
      arrivals_.notify_all();
      is_open_.wait(false);
      return std::string();
    };
    return options;
  }

  std::atomic<int> arrivals_ = 0;
  std::atomic<bool> is_open_ = false;
  sinter::ContextScope scope_;
};

}  // namespace test
