// One context's work on one GPU: a stream, and the place where its kernels report faults.
#pragma once

#include "backends/cuda/gpu.hpp"
#include "jit/backend.hpp"

#include <memory>

namespace sinter::cuda {

std::unique_ptr<runtime::Queue> make_queue(Gpu& gpu, const runtime::Target& target, const Options& options);

}  // namespace sinter::cuda
