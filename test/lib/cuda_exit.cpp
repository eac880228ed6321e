// A host on the CUDA runtime API that ends while sinter's work is in flight, in the way that its argument
// names. It passes if it exits with 0.
#include <sinter/sinter.hpp>

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

namespace {

namespace sn = sinter;

constexpr int skipped = 77;
constexpr sn::Device gpu = sn::Device::cuda();

// Made before CUDA starts, and so destroyed after it has shut down.
std::vector<sn::Context> contexts;
std::vector<sn::Tensor> tensors;
const auto churn = sn::jit([](const sn::Tensor& x) { assign(x, sn::sin(x) + 1); });

void require(bool holds) {
  if (!holds) std::_Exit(EXIT_FAILURE);
}

cudaStream_t start_work() {
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  const sn::ContextScope scope(contexts.emplace_back(sn::Options{.stream = stream}));
  const sn::Tensor x = tensors.emplace_back(sn::zeros({1 << 26}, sn::DType::float32, gpu));
  churn(x);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  churn(x);
  require(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  require(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);

  for (int turn = 0; turn < 400; ++turn) {
    churn(x);
    require(cudaGraphLaunch(executable, stream) == cudaSuccess);
  }
  return stream;
}

bool is_refused(void (*use)()) {
  try {
    use();
    return false;
  } catch (const sn::DeviceError& error) {
    return std::string_view(error.what()).find("reset") != std::string_view::npos;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view ending = argc > 1 ? argv[1] : "";
  if (!sn::is_available(gpu)) return skipped;
  cudaStream_t stream = start_work();
  tensors[0].data();  // so that a second stream has a claim on it
  require(cudaStreamQuery(stream) == cudaErrorNotReady);

  if (ending == "exit") std::exit(EXIT_SUCCESS);
  if (ending == "reset") {
    require(cudaDeviceReset() == cudaSuccess);
    require(is_refused([] { churn(tensors[0]); }));
    require(cudaFree(nullptr) == cudaSuccess);  // starts the GPU again
    require(is_refused([] { churn(tensors[0]); }));
    require(is_refused([] { contexts[0].check(); }));
  }
}
