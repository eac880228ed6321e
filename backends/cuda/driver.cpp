#include "backends/cuda/driver.hpp"

#include <sinter/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

namespace sinter::cuda {
namespace {

Driver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DeviceError(fmt::format("cuda: no GPU can be used without NVIDIA's driver ({})", dlerror()));
  }
  // A plain name in the library stands for a function's oldest signature, so the rest are asked for by
  // version.
  const auto find = reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  if (find == nullptr) throw DeviceError("cuda: the NVIDIA driver is too old: it must support CUDA 12");

  const auto bind = [&](auto& function, int version) {
    void* address = nullptr;
    const CUresult result =
        find(function.name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (result != CUDA_SUCCESS || address == nullptr) {
      throw DeviceError(fmt::format("cuda: the NVIDIA driver does not provide {} (cuGetProcAddress gave {})",
                                    function.name, static_cast<int>(result)));
    }
    function.unchecked = reinterpret_cast<decltype(function.unchecked)>(address);
  };
  Driver functions;
#define SINTER_BIND(name, version) bind(functions.name, version);
  SINTER_DRIVER_FUNCTIONS(SINTER_BIND)
#undef SINTER_BIND
  return functions;
}

}  // namespace

const Driver& driver() {
  static const Driver instance = open_driver();
  return instance;
}

void throw_driver_error(const char* call, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (driver().cuGetErrorName.unchecked(result, &name) != CUDA_SUCCESS ||
      driver().cuGetErrorString.unchecked(result, &meaning) != CUDA_SUCCESS) {
    throw DeviceError(fmt::format("cuda: {} failed with error {}", call, static_cast<int>(result)));
  }
  throw DeviceError(fmt::format("cuda: {} failed with {}: {}", call, name, meaning));
}

}  // namespace sinter::cuda
