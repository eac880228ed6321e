// Times other schedules of a draft's kernels, and gives each kernel the fastest.
#pragma once

#include "jit/draft.hpp"
#include "jit/trial.hpp"

namespace sinter::runtime {

// It changes no memory of the host's, and reports no fault. If memory runs out, it logs a warning and leaves
// the remaining kernels as they are. Choices that the cache folder has are taken with no trial.
std::vector<Trial> tune(Draft& draft, Queue& queue, std::span<const std::uint64_t> arguments,
                        const Workers& workers, DiskCache* disk);

}  // namespace sinter::runtime
