// The CPU's queue holds nothing back: each call does its work, on several threads if there is enough of it.
#pragma once

#include "backends/cpu/pool.hpp"
#include "jit/backend.hpp"

#include <memory>

namespace sinter::cpu {

std::unique_ptr<runtime::Queue> make_queue(const runtime::Target& target, Pool& pool, const Options& options);

}  // namespace sinter::cpu
