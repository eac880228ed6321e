// The library's log: silent unless the host gives a sink or the environment variable SINTER_LOG names a
// level.
#pragma once

#include <sinter/log.hpp>

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace sinter::runtime {

bool logs(LogLevel level);
void write_log(LogLevel level, std::string_view message);

template <class... Arguments>
void log(LogLevel level, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (logs(level)) write_log(level, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace sinter::runtime
