// A compiled kernel, which is loaded onto a GPU when it is first launched there.
#pragma once

#include "backends/cuda/capture.hpp"
#include "backends/cuda/gpu.hpp"
#include "backends/cuda/image.hpp"
#include "backends/cuda/library.hpp"
#include "jit/backend.hpp"
#include "jit/fault.hpp"

#include <cstdint>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace sinter::cuda {

// Where a kernel is launched.
struct Venue {
  Gpu& gpu;
  runtime::Queue& queue;
  CUstream stream;
  Capture* capture;  // null unless the stream is being captured
  runtime::Fault* fault;
};

class Executable final : public runtime::Executable {
 public:
  explicit Executable(Image image) : image_(std::move(image)) {}

  // It needs a Scope.
  void launch(Venue venue, std::span<const std::uint64_t> words, std::int64_t blocks) const;

 private:
  struct Loaded {
    Gpu* gpu;
    runtime::Owner module;  // retired with its last copy
    CUfunction function;
    int shared_bytes = 0;  // dynamic ones, that it has been allowed
  };

  CUfunction function_on(Gpu& gpu, Capture* capture, int shared_bytes) const;
  Loaded load(Gpu& gpu) const;

  Image image_;
  mutable LibraryProduct library_;

  mutable std::mutex mutex_;
  mutable std::vector<Loaded> loaded_;
};

}  // namespace sinter::cuda
