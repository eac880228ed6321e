// Hosts that are still using sinter while their process exits.
#include "test/guest/process.hpp"
#include "test/guest/work.hpp"

#include <sinter/sinter.hpp>

#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

namespace guest {
namespace {

using sinter::Tensor;

// Made before any of sinter's own state, and so destroyed after whatever of it has a destructor.
struct Model {
  ~Model() {
    if (!is_in_use) return;
    compile_and_compute();
    require(square(weights * 2).item<float>() == 36, "a static tensor and function work during exit");
  }

  bool is_in_use = false;
  Tensor weights;
  sinter::Function<Tensor(Tensor)> square{[](const Tensor& x) { return x * x; }};
};

void statics() {
  static Model model;
  thread_local Model per_thread;
  for (Model* each : {&model, &per_thread}) {
    each->is_in_use = true;
    each->weights = sinter::tensor({3.0f});
    require(each->square(each->weights).item<float>() == 9, "a static tensor and function work");
  }
}

void first_use() { std::atexit(compile_and_compute); }

constinit std::array<std::atomic<int>, 3> rounds{};

void wait_for_more_rounds() {
  for (std::atomic<int>& count : rounds)
    for (int i = 0; i < 3; ++i) count.wait(count);
}

// A real exit gives the threads only a moment in which to fail. This holds it open, after the destructors of
// the program and of every library have run: exit handlers run in reverse, and this is the first.
void linger_at_exit() {
  on_exit([](int, void*) { rounds[0] > 0 ? wait_for_more_rounds() : void(); }, nullptr);
}
[[gnu::section(".preinit_array"), gnu::used]] void (*const before_libraries)() = linger_at_exit;

void in_flight() {
  const std::array<void (*)(), rounds.size()> jobs{compile_and_compute, [] { compute(); },
                                                   [] { compute(2); }};
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    std::thread([job = jobs[i], &count = rounds[i]] {
      for (;;) {
        job();
        ++count;
        count.notify_one();
      }
    }).detach();
  }
  wait_for_more_rounds();
}

// The work outlasts `main`, and the destructor waits for it and asks for more.
struct Preparer {
  ~Preparer() {
    for (const std::shared_future<void>& future : futures) future.get();
    rows.prepare(sinter::placeholder({1, 2})).get();
    require(rows(sinter::ones({1, 2})).to_vector<float>() == std::vector{0.5f, 0.5f},
            "a call compiles during exit");
  }

  sinter::Function<Tensor(Tensor)> rows{[](const Tensor& x) { return softmax(x); }};
  std::vector<std::shared_future<void>> futures;
};

void preparing() {
  static Preparer preparer;
  for (int columns = 3; columns < 200; ++columns)
    preparer.futures.push_back(preparer.rows.prepare(sinter::placeholder({64, columns})));
}

void preparing_on_thread() { std::thread(preparing).join(); }

void preparing_stuck() {
  static std::atomic<bool> is_stuck = false;
  const sinter::ContextScope scope(sinter::Context({.schedule = [](const sinter::KernelReport&) {
    is_stuck = true;
    is_stuck.notify_one();
    is_stuck.wait(true);
    return std::string();
  }}));
  const auto negate = sinter::jit([](const Tensor& x) { return -x; });
  negate.prepare(sinter::placeholder({2}));
  is_stuck.wait(false);
}

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  using namespace guest;
  run_case(argc, argv,
           {{"statics", statics},
            {"first-use", first_use},
            {"in-flight", in_flight},
            {"preparing", preparing},
            {"preparing-on-thread", preparing_on_thread},
            {"preparing-stuck", preparing_stuck}});
}
