// What the CUDA driver does without sinter: a large copy, and the launch of a kernel that does nothing.
#include "bench/suites.hpp"
#include "bench/timing.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <stdexcept>

namespace bench {
namespace {

// A function of the driver, which throws if it fails. The driver is not linked, so the program starts
// without it.
template <class Signature>
auto driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  auto* const function = reinterpret_cast<Signature*>(driver != nullptr ? dlsym(driver, name) : nullptr);
  if (function == nullptr) throw std::runtime_error(std::string("the CUDA driver has no ") + name);
  return [=](auto... arguments) {
    if (const CUresult result = function(arguments...); result != CUDA_SUCCESS)
      throw std::runtime_error(std::string(name) + " failed with error " + std::to_string(result));
  };
}

// In two steps, since cuda.h renames most functions to their current version by macro.
#define QUOTED(name) #name
#define DRIVER(name) driver_function<decltype(name)>(QUOTED(name))

void time_copy(benchmark::State& state) {
  constexpr std::size_t bytes = std::size_t{512} << 20;
  const auto buffer = [] { return sinter::empty({bytes}, sinter::DType::uint8, sinter::Device::cuda()); };
  const auto address = [](const sinter::Tensor& x) { return reinterpret_cast<CUdeviceptr>(x.data()); };
  const sinter::Tensor source = buffer(), target = buffer();
  const auto copy = [queue = DRIVER(cuMemcpyDtoDAsync), to = address(target), from = address(source)] {
    queue(to, from, std::size_t{bytes}, CU_STREAM_LEGACY);
  };
  const auto wait = DRIVER(cuCtxSynchronize);
  wait();
  copy();
  wait();
  time_work(state, copy, wait);
  state.counters["bytes"] = 2.0 * bytes;
}

// It has the three pointers and the 64 threads of the warm call that it is compared with.
constexpr const char* idle_kernel = R"(
  .version 7.0
  .target sm_75
  .address_size 64
  .visible .entry idle(.param .u64 out, .param .u64 x, .param .u64 y) { ret; }
)";

void time_bare_launch(benchmark::State& state) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  DRIVER(cuModuleLoadData)(&module, idle_kernel);
  DRIVER(cuModuleGetFunction)(&kernel, module, "idle");
  CUdeviceptr pointer = 0;
  std::array<void*, 3> parameters{&pointer, &pointer, &pointer};
  const auto launch = [&, queue = DRIVER(cuLaunchKernel)] {
    queue(kernel, 1, 1, 1, 64, 1, 1, 0, CU_STREAM_LEGACY, parameters.data(), nullptr);
  };
  time_host(state, launch, DRIVER(cuCtxSynchronize));
  DRIVER(cuModuleUnload)(module);
}

}  // namespace

void add_cuda_baselines() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  DRIVER(cuInit)(0);
  DRIVER(cuDeviceGet)(&device, 0);
  DRIVER(cuDevicePrimaryCtxRetain)(&context, device);
  DRIVER(cuCtxSetCurrent)(context);

  add(sinter::Device::cuda(), "copy/driver", time_copy, 0.01);
  add(sinter::Device::cuda(), "latency/bare_launch", time_bare_launch);
}

}  // namespace bench
