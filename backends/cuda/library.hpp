// Matrix products by cuBLASLt, which is opened on first use.
#pragma once

#include "ir/matrices.hpp"
#include "jit/backend.hpp"
#include "jit/lru.hpp"

#include <cuda.h>

#include <memory>
#include <mutex>

namespace sinter::cuda {

// Opens it, or logs why not.
bool has_library();

class LibraryProduct {
 public:
  // It needs a Scope on that GPU. Throws DeviceError if there is no library, or it has no kernel for these
  // matrices. A workspace, if it wants one, comes from the queue.
  void launch(const ir::MatrixProduct& product, int ordinal, CUstream stream, runtime::Queue& queue,
              std::span<const std::uint64_t> words);

 private:
  class Choice;

  std::mutex mutex_;
  runtime::Lru<std::shared_ptr<const Choice>> choices_;  // by GPU and sizes
};

}  // namespace sinter::cuda
