// The CPU's queue holds nothing back: each call does its work, on oneTBB's threads if there is enough of it.
#pragma once

#include "backends/cpu/pool.hpp"
#include "jit/backend.hpp"

#include <memory>

namespace sinter::cpu {

// `threads` is as in Options.
std::unique_ptr<runtime::Queue> make_queue(const runtime::Target& target, Pool& pool, int threads);

}  // namespace sinter::cpu
