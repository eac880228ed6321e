#include "jit/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <cstdlib>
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

}  // namespace

bool logs(LogLevel level) { return logger().should_log(level_of(level)); }

void write_log(LogLevel level, std::string_view message) { logger().log(level_of(level), message); }

}  // namespace sinter::runtime
