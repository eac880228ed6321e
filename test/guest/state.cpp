// Hosts with settings of their own, which sinter must work under and leave as it found them.
#include "test/guest/process.hpp"
#include "test/guest/work.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <locale>
#include <map>
#include <string>

namespace guest {
namespace {

using Control = tbb::global_control;

template <class... Values>
std::string text(const Values&... values) {
  return (fmt::format("{} ", values) + ...);
}

std::map<std::string, std::string> snapshot() {
  std::map<std::string, std::string> state;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    state[text("signal", signal)] = text(fmt::ptr(action.sa_handler), sigismember(&blocked, signal));
  }
  stack_t signal_stack{};
  sigaltstack(nullptr, &signal_stack);
  state["signal stack"] = text(signal_stack.ss_sp);
  state["C++ handlers"] = text(fmt::ptr(std::get_new_handler()), fmt::ptr(std::get_terminate()));

  state["locale"] = text(std::setlocale(LC_ALL, nullptr), std::locale().name(), fmt::ptr(uselocale(nullptr)));
  state["floating-point mode"] = text(std::fegetround(), fegetexcept());
  for (char** variable = environ; *variable != nullptr; ++variable) state["environment"] += text(*variable);
  for (int file = 0; file < 100; ++file)
    if (fcntl(file, F_GETFD) != -1) state["open files"] += text(file);

  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  state["stack limit"] = text(stack.rlim_cur, stack.rlim_max);
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  state["cores"] = text(CPU_COUNT(&cores));
  state["oneTBB"] =
      text(Control::active_value(Control::max_allowed_parallelism),
           Control::active_value(Control::thread_stack_size),
           Control::active_value(Control::terminate_on_exception), tbb::this_task_arena::max_concurrency());

  state["default logger"] = text(fmt::ptr(spdlog::default_logger_raw()));
  spdlog::apply_all([&](const std::shared_ptr<spdlog::logger>& logger) {
    state["loggers"] += text(logger->name(), static_cast<int>(logger->level()), logger->sinks().size());
  });
  return state;
}

void use_and_compare() {
  const auto before = snapshot();
  use_everything();
  for (const auto& [name, value] : snapshot())
    require(value == before.at(name), text(name, "was", before.at(name), "and is", value));
}

void settings() {
  // A message that reached this logger would be printed, and so fail the test.
  spdlog::set_default_logger(spdlog::stdout_logger_mt("sinter"));
  spdlog::set_level(spdlog::level::trace);
  const Control stack(Control::thread_stack_size, 3 << 20);
  std::signal(SIGINT, [](int) {});
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  use_and_compare();
}

void one_thread() {
  const Control limit(Control::max_allowed_parallelism, 1);
  use_and_compare();
  require(thread_count() == 1, "the host's limit on oneTBB holds for sinter");
}

void locale() {
  std::locale::global(std::locale("tr_TR"));
  require(std::to_string(0.5).starts_with("0,5"), "the locale has a decimal comma");
  use_and_compare();
}

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  using namespace guest;
  run_case(argc, argv, {{"settings", settings}, {"one-thread", one_thread}, {"locale", locale}});
}
