// Kernels and functions of the kind that a host would write, each for both devices.
#pragma once

#include <sinter/sinter.hpp>

#include <algorithm>
#include <cstdint>

namespace test {

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline sinter::Explanation compiled_for_gpu(const std::vector<sinter::Tensor>& outputs) {
  return sinter::explain(outputs, {.target = "sm_90", .source = true, .assembly = true});
}

inline sinter::param::Scalar size_of(const std::string& tensor) {
  return {"n", sinter::DType::int64,
          [tensor](const sinter::KernelArguments& call) { return call.size(tensor); }};
}

inline auto a_thread_for_each(const std::string& tensor) {
  return [tensor](const sinter::KernelArguments& call) {
    return sinter::CudaLaunch{.grid = {(call.size(tensor) + 127) / 128}, .block = {128}};
  };
}

// (x, bias or nullopt, a, POWER) gives a * x^POWER + bias.
inline sinter::KernelDefinition polynomial() {
  using namespace sinter;
  return {
      .name = "polynomial",
      .parameters = {param::Input{"x", DType::float32}, param::Input{"bias", DType::float32, true},
                     param::Output{"y", "x"}, param::Scalar{"a"}, size_of("x"), param::Constant{"POWER"}},
      .cuda = R"(extern "C" __global__ void __launch_bounds__(128)
polynomial(const float* x, const float* bias, float* __restrict__ y, float a, long long n) {
  const long long i = blockIdx.x * 128ll + threadIdx.x;
  if (i >= n) return;
  for (int k = 0; k < POWER; ++k) a = __fmul_rn(a, x[i]);
  y[i] = has_bias ? __fadd_rn(a, bias[i]) : a;
})",
      .launch = a_thread_for_each("x"),
      .cpu =
          [](const CpuTask& task) {
            const float *x = task.read<float>("x"), *bias = task.read<float>("bias");
            auto* const y = task.write<float>("y");
            const auto a = task.scalar<float>("a");
            const std::int64_t power = task.constant("POWER"), n = task.scalar<std::int64_t>("n");
            for (std::int64_t i = task.index() * n / task.count(); i < (task.index() + 1) * n / task.count();
                 ++i) {
              float value = a;
              for (std::int64_t k = 0; k < power; ++k) value *= x[i];
              y[i] = bias != nullptr ? value + bias[i] : value;
            }
          },
      .cpu_tasks = [](const KernelArguments& call) { return (call.size("x") + 999) / 1000; },
  };
}

// (total, x) adds x to total in place, and gives what total was.
inline sinter::KernelDefinition accumulate() {
  using namespace sinter;
  return {
      .name = "accumulate",
      .parameters = {param::Update{"total", DType::float32}, param::Input{"x", DType::float32},
                     param::Output{"before", "total"}, size_of("total")},
      .cuda = R"(template <class T>
__global__ void accumulate(T* total, const T* x, T* before, long long n) {
  const long long i = blockIdx.x * 128ll + threadIdx.x;
  if (i < n) total[i] = (before[i] = total[i]) + x[i];
})",
      .launch = a_thread_for_each("total"),
      .cpu =
          [](const CpuTask& task) {
            for (std::int64_t i = 0; i < task.size("total"); ++i) {
              const float before = task.write<float>("before")[i] = task.read<float>("total")[i];
              task.write<float>("total")[i] = before + task.read<float>("x")[i];
            }
          },
  };
}

// The product of two int32, shifted right by 32.
inline sinter::ScalarDefinition high_half() {
  using namespace sinter;
  return {
      .name = "high_half",
      .parameters = {DType::int32, DType::int32},
      .result = DType::int32,
      .cuda = R"(__device__ int high_half(int a, int b) {
  int high;
  asm("mul.hi.s32 %0, %1, %2;" : "=r"(high) : "r"(a), "r"(b));
  return high;
})",
      .elsewhere = [](const std::vector<Tensor>& x) { return (astype(x[0], DType::int64) * x[1]) >> 32; },
  };
}

}  // namespace test
