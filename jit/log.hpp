// The library's log: silent unless the environment variable SINTER_LOG names a level.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

namespace sinter::runtime {

enum class LogLevel : std::uint8_t { trace, debug, info, warning };

bool logs(LogLevel level);
void write_log(LogLevel level, std::string_view message);

template <class... Arguments>
void log(LogLevel level, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (logs(level)) write_log(level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace sinter::runtime
