// The threads on which `prepare` plans and compiles.
#pragma once

#include <sinter/detail/api.hpp>

namespace sinter {

/// Waits until the process has nothing left to prepare, and those threads hold nothing of the host's. Errors
/// stay with their futures.
SINTER_API void finish_preparing();

}  // namespace sinter
