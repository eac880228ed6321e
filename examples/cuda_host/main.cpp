// A CUDA application that runs one step of an optimiser with sinter, on its own memory and stream: first call
// by call, then replayed from a graph. It is plain C++, and needs no nvcc.
#include <sinter/sinter.hpp>

#include <cuda_runtime_api.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

namespace sn = sinter;

constexpr int count = 1 << 16;
constexpr int steps = 200;
constexpr float rate = 0.5F;
constexpr int skipped = 77;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

// Moves the weights towards the target by a step of bounded length, and gives the distance before it.
sn::Tensor descend(const sn::Tensor& weights, const sn::Tensor& target) {
  const sn::Tensor gradient = weights - target;
  sn::Tensor distance = sn::sqrt(sn::sum(gradient * gradient));
  assign(weights, weights - gradient * (rate / sn::maximum(distance, 1)));
  return distance;
}

// The application's own device memory.
class Buffer {
 public:
  Buffer(float value, cudaStream_t stream) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(float)));
    memory_.reset(static_cast<float*>(memory), cudaFree);
    const std::vector<float> values(count, value);
    check(cudaMemcpyAsync(memory, values.data(), count * sizeof(float), cudaMemcpyHostToDevice, stream));
  }

  sn::Tensor tensor() const { return sn::borrow(memory_.get(), {count}, {.device = sn::Device::cuda()}); }

 private:
  std::shared_ptr<float> memory_;
};

template <class Step>
double microseconds_per_step(cudaStream_t stream, Step step) {
  check(cudaStreamSynchronize(stream));
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < steps; ++i) step();
  check(cudaStreamSynchronize(stream));
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / steps;
}

// Each step comes `rate` closer, from a distance of sqrt(count).
bool report(const char* way, double microseconds, float distance, int steps_before) {
  const float expected = std::sqrt(float{count}) - rate * steps_before;
  std::cout << way << ": " << microseconds << " us a step, at distance " << distance << " (expected "
            << expected << ")\n";
  return std::abs(distance - expected) < 0.01F;
}

// The context lives in here, so that the stream outlives it.
bool run(cudaStream_t stream) {
  const Buffer weights(0, stream), target(1, stream);
  const sn::Context context({.stream = stream});
  const sn::ContextScope scope(context);
  const auto fused = sn::jit(descend);
  sn::Tensor distance;
  const auto step = [&] { distance = fused(weights.tensor(), target.tensor()); };

  step();  // compiles
  const double called = microseconds_per_step(stream, step);
  context.check();  // The application waited by its own means, so it asks for faults.
  const bool calls_agree = report("called", called, distance.item<float>(), steps);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  step();  // Nothing runs. Each replay writes this `distance` anew.
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));
  check(cudaGraphDestroy(graph));
  const double replayed = microseconds_per_step(stream, [&] { check(cudaGraphLaunch(replay, stream)); });
  check(cudaGraphExecDestroy(replay));
  return report("replayed", replayed, distance.item<float>(), 2 * steps) && calls_agree;
}

}  // namespace

int main() {
  if (!sn::is_available(sn::Device::cuda())) {
    std::cout << "There is no GPU to run on.\n";
    return skipped;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const bool passed = run(stream);
  check(cudaStreamDestroy(stream));
  return passed ? 0 : 1;
}
