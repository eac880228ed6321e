// Counts heap allocations, by replacing operator new in the test program.
#pragma once

#include <cstdint>

namespace test {

// Those that this thread has made so far.
std::int64_t allocations();

}  // namespace test
