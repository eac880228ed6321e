// Sending the library's log to the host.
#pragma once

#include <sinter/detail/api.hpp>

#include <cstdint>
#include <functional>
#include <string_view>

namespace sinter {

enum class LogLevel : std::uint8_t { trace, debug, info, warning };

/// Sends the whole process's messages of level `least` and above to `sink`. An empty one brings back the
/// default, which is silent unless the environment variable SINTER_LOG names a level.
///
/// The sink is called on any thread, but on one at a time, and never after the call that replaces it has
/// returned. What it throws is dropped. It may replace itself, but must not evaluate tensors.
SINTER_API void set_log_sink(std::function<void(LogLevel, std::string_view)> sink,
                             LogLevel least = LogLevel::info);

}  // namespace sinter
