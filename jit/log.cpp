#include "jit/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace sinter::runtime {
namespace {

spdlog::level::level_enum level_of(LogLevel level) {
  using namespace spdlog::level;
  return std::array{trace, debug, info, warn}[static_cast<std::size_t>(level)];
}

// A value that names no level, such as "1", still asks for a log.
spdlog::level::level_enum level_named(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; });
  if (name.empty() || name == "0" || name == "off" || name == "false") return spdlog::level::off;
  const auto level = spdlog::level::from_str(name);
  return level == spdlog::level::off ? spdlog::level::info : level;
}

// Not in spdlog's registry, which belongs to the host. Never destroyed, so that it can be used during exit.
spdlog::logger& logger() {
  static auto* const instance = [] {
    auto* logger = new spdlog::logger("sinter", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const char* setting = std::getenv("SINTER_LOG");
    logger->set_level(level_named(setting == nullptr ? "" : setting));
    return logger;
  }();
  return *instance;
}

using Sink = std::function<void(LogLevel, std::string_view)>;

struct HostLog {
  // Nothing if the host has given no sink. It spares a message that is not wanted the lock.
  std::atomic<std::optional<LogLevel>> least;
  // Recursive, and the sink shared, so that a sink may replace itself.
  std::recursive_mutex mutex;
  std::shared_ptr<const Sink> sink;
};

HostLog& host_log() {
  static auto* const instance = new HostLog;
  return *instance;
}

}  // namespace

bool logs(LogLevel level) {
  const std::optional<LogLevel> least = host_log().least.load(std::memory_order_relaxed);
  return least ? level >= *least : logger().should_log(level_of(level));
}

void write_log(LogLevel level, std::string_view message) {
  const std::scoped_lock lock(host_log().mutex);
  if (!logs(level)) return;
  const std::shared_ptr<const Sink> sink = host_log().sink;
  if (!sink) return logger().log(level_of(level), message);
  try {
    (*sink)(level, message);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to report it
  }
}

}  // namespace sinter::runtime

void sinter::set_log_sink(runtime::Sink sink, LogLevel least) {
  // The old sink dies after the lock, since that runs the host's destructors.
  auto other = sink ? std::make_shared<const runtime::Sink>(std::move(sink)) : nullptr;
  runtime::HostLog& log = runtime::host_log();
  const std::scoped_lock lock(log.mutex);
  log.least = other ? std::optional(least) : std::nullopt;
  log.sink.swap(other);
}
