// For tests that play a host which uses the CUDA runtime API.
#pragma once

#include "test/support/check.hpp"
#include "test/support/host_allocator.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <semaphore>

#define CUDA(call) REQUIRE((call) == cudaSuccess)

namespace test {

inline constexpr sn::Device gpu = sn::Device::cuda();

inline bool has_gpu() { return std::ranges::any_of(places(), &Place::is_gpu); }

// A stream of the host's, and a context on it.
class Lane {
 public:
  explicit Lane(sn::Options options = {}, unsigned flags = cudaStreamNonBlocking) {
    CUDA(cudaStreamCreateWithFlags(&stream, flags));
    options.stream = stream;
    context = sn::Context(options);
  }
  Lane(const Lane&) = delete;
  ~Lane() {
    context = sn::Context();
    cudaStreamDestroy(stream);
  }

  template <class Work>
  auto operator()(const Work& work) const {
    const sn::ContextScope scope(context);
    return work();
  }
  sn::Tensor evaluate(const sn::Tensor& x) const {
    (*this)([&] { sn::eval(x); });
    return x;
  }
  float read(const sn::Tensor& x) const {
    return (*this)([&] { return x.item<float>(); });
  }

  cudaStream_t stream = nullptr;
  sn::Context context;
};

// Holds up a stream until it is opened or its time runs out.
class StreamGate {
 public:
  StreamGate(cudaStream_t stream, std::chrono::milliseconds time) : stream_(stream), time_(time) {
    const auto hold = [](void* self) {
      auto& gate = *static_cast<StreamGate*>(self);
      (void)gate.opened_.try_acquire_for(gate.time_);
      gate.passed_ = true;
    };
    CUDA(cudaLaunchHostFunc(stream, hold, this));
  }
  StreamGate(const StreamGate&) = delete;
  ~StreamGate() {
    open();
    cudaStreamSynchronize(stream_);
  }

  void open() { opened_.release(); }
  bool holds() const { return !passed_; }

 private:
  cudaStream_t stream_;
  std::chrono::milliseconds time_;
  std::counting_semaphore<2> opened_{0};
  std::atomic<bool> passed_ = false;
};

// For a gate that the test opens, and for one that is only to make a stream late.
inline constexpr std::chrono::milliseconds patience{10'000}, delay{30};

struct StreamOrderedAllocator : CountingAllocator {
  bool serves(sn::Device device) const override { return device == gpu; }
  void* obtain(std::int64_t bytes, sn::Device /*device*/, CUstream_st* stream) override {
    void* memory = nullptr;
    allocated_on = stream;
    return cudaMallocAsync(&memory, bytes, stream) == cudaSuccess ? memory : nullptr;
  }
  void release(void* memory, CUstream_st* stream) override {
    released_on = stream;
    failed = cudaFreeAsync(memory, stream) != cudaSuccess || failed;
  }

  cudaStream_t allocated_on = nullptr;
  cudaStream_t released_on = nullptr;
  bool failed = false;
};

inline sn::Tensor filled(float value, const sn::Shape& shape = {1}) {
  return sn::full(shape, value, sn::DType::float32, gpu);
}

}  // namespace test
