// A histogram of the host's own, between sinter's operators, and a function of its own within them.
#include <sinter/sinter.hpp>

#include <algorithm>
#include <iostream>

namespace sn = sinter;
namespace param = sinter::param;

namespace {

sn::CustomKernel make_histogram() {
  return sn::CustomKernel({
      .name = "histogram",
      .parameters = {param::Update{"counts", sn::DType::int32}, param::Input{"x", sn::DType::float32},
                     param::Scalar{"bins", sn::DType::int32,
                                   [](const auto& call) { return call.size("counts"); }},
                     param::Scalar{"n", sn::DType::int64, [](const auto& call) { return call.size("x"); }}},
      .cuda = R"(
        __global__ void histogram(int* counts, const float* x, int bins, long long n) {
          const long long i = blockIdx.x * 256ll + threadIdx.x;
          if (i < n && x[i] >= 0 && x[i] < 1) atomicAdd(counts + int(x[i] * bins), 1);
        })",
      .launch =
          [](const sn::KernelArguments& call) {
            return sn::CudaLaunch{{(call.size("x") + 255) / 256}, {256}};
          },
      .cpu =
          [](const sn::CpuTask& task) {
            int* const counts = task.write<int>("counts");
            const auto bins = task.scalar<float>("bins");
            std::for_each_n(task.read<float>("x"), task.size("x"), [&](float x) {
              if (x >= 0 && x < 1) ++counts[static_cast<int>(x * bins)];
            });
          },
  });
}

sn::ScalarFunction make_rough_tanh() {
  return sn::ScalarFunction({
      .name = "rough_tanh",
      .parameters = {sn::DType::float32},
      .cuda = R"(
        __device__ float rough_tanh(float x) {
          asm("tanh.approx.f32 %0, %0;" : "+f"(x));
          return x;
        })",
      .elsewhere = [](const std::vector<sn::Tensor>& x) { return tanh(x[0]); },
  });
}

}  // namespace

int main() {
  const sn::Device device = is_available(sn::Device::cuda()) ? sn::Device::cuda() : sn::Device::cpu();
  const sn::CustomKernel histogram = make_histogram();
  const sn::ScalarFunction rough_tanh = make_rough_tanh();

  const auto shares = sn::jit([&](const sn::Tensor& x) {
    const sn::Tensor counts = sn::zeros({4}, sn::DType::int32, x.device());
    histogram(counts, rough_tanh(abs(x)));
    return counts / x.size();
  });

  const sn::Tensor x = sn::arange(-2.0, 2.0, 0.004, sn::DType::float32, device);
  std::cout << shares(x) << '\n' << shares.explain(x) << '\n';
}
