// The ways of forking that docs/building.md allows.
#include "test/guest/process.hpp"
#include "test/guest/work.hpp"

#include <sinter/background.hpp>
#include <sinter/sinter.hpp>

#include <sys/wait.h>
#include <tbb/global_control.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

namespace guest {
namespace {

void in_child(void (*work)()) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);  // A child that hangs must not outlive the test.
    work();
    std::exit(EXIT_SUCCESS);
  }
  int status = -1;
  require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child succeeds");
}

void compute_old_and_new_kernels() {
  compute();
  compile_and_compute();
}

void unused() {
  in_child(compute_old_and_new_kernels);
  compute();
}

void finalized() {
  tbb::task_scheduler_handle scheduler{tbb::attach{}};
  compute();
  compute(2);
  require(tbb::finalize(scheduler, std::nothrow), "sinter holds nothing that keeps oneTBB's workers alive");
  in_child(compute_old_and_new_kernels);
  compute_old_and_new_kernels();
}

void in_flight() {
  compute();
  const std::jthread busy([](const std::stop_token& stop) {
    do compile_and_compute();
    while (!stop.stop_requested());
  });
  for (int i = 0; i < 20; ++i) {
    in_child([] {
      execl("/bin/true", "true", nullptr);
      std::_Exit(EXIT_FAILURE);
    });
  }
}

void prepare_and_call() {
  const sinter::ContextScope scope(sinter::Context({.threads = 1}));
  const auto total = sinter::jit([](const sinter::Tensor& x) { return sum(x); });
  total.prepare(sinter::placeholder({2}));
  sinter::finish_preparing();
  require(total.is_ready(sinter::placeholder({2})), "the function is prepared");
  require(total(sinter::tensor({1.0f, 2.0f})).item<float>() == 3, "the prepared function is right");
}

void prepared() {
  prepare_and_call();
  // The test times out if a thread stays.
  while (thread_count() > 1) std::this_thread::yield();
  in_child(prepare_and_call);
  prepare_and_call();
}

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  using namespace guest;
  run_case(argc, argv,
           {{"unused", unused}, {"finalized", finalized}, {"in-flight", in_flight}, {"prepared", prepared}});
}
