// The CUDA driver, opened at run time so that one build also runs on machines without it.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

namespace sinter::cuda {

// Each function with the version of CUDA whose signature it is called by.
#define SINTER_DRIVER_FUNCTIONS(X)            \
  X(cuCtxGetCurrent, 4000)                    \
  X(cuCtxGetId, 12000)                        \
  X(cuCtxPopCurrent, 4000)                    \
  X(cuCtxPushCurrent, 4000)                   \
  X(cuCtxSynchronize, 2000)                   \
  X(cuDeviceGet, 2000)                        \
  X(cuDeviceGetAttribute, 2000)               \
  X(cuDeviceGetCount, 2000)                   \
  X(cuDeviceGetName, 2000)                    \
  X(cuDevicePrimaryCtxRetain, 7000)           \
  X(cuDeviceTotalMem, 3020)                   \
  X(cuDriverGetVersion, 2020)                 \
  X(cuEventCreate, 2000)                      \
  X(cuEventDestroy, 4000)                     \
  X(cuEventElapsedTime, 2000)                 \
  X(cuEventQuery, 2000)                       \
  X(cuEventRecord, 2000)                      \
  X(cuEventSynchronize, 2000)                 \
  X(cuFuncSetAttribute, 9000)                 \
  X(cuGetErrorName, 6000)                     \
  X(cuGetErrorString, 6000)                   \
  X(cuGraphRetainUserObject, 11030)           \
  X(cuInit, 2000)                             \
  X(cuLaunchKernelEx, 11060)                  \
  X(cuMemAllocFromPoolAsync, 11020)           \
  X(cuMemFreeAsync, 11020)                    \
  X(cuMemHostAlloc, 2020)                     \
  X(cuMemPoolCreate, 11020)                   \
  X(cuMemPoolSetAttribute, 11020)             \
  X(cuMemPoolTrimTo, 11020)                   \
  X(cuMemcpyDtoDAsync, 3020)                  \
  X(cuMemcpyDtoHAsync, 3020)                  \
  X(cuMemcpyHtoDAsync, 3020)                  \
  X(cuModuleGetFunction, 2000)                \
  X(cuModuleLoadData, 2000)                   \
  X(cuModuleUnload, 2000)                     \
  X(cuStreamCreate, 2000)                     \
  X(cuStreamGetCaptureInfo, 11030)            \
  X(cuStreamGetCtx, 9020)                     \
  X(cuStreamIsCapturing, 10000)               \
  X(cuStreamQuery, 2000)                      \
  X(cuStreamSynchronize, 2000)                \
  X(cuStreamWaitEvent, 3020)                  \
  X(cuTensorMapEncodeTiled, 12000)            \
  X(cuThreadExchangeStreamCaptureMode, 10010) \
  X(cuUserObjectCreate, 11030)                \
  X(cuUserObjectRelease, 11030)

// Throws a DeviceError that names the call and the result.
[[noreturn]] void throw_driver_error(const char* call, CUresult result);

template <class Pointer>
struct DriverFunction;

// Calling it throws if the driver fails; `unchecked` gives the result instead.
template <class... Parameters>
struct DriverFunction<CUresult (*)(Parameters...)> {
  const char* name;
  CUresult (*unchecked)(Parameters...) = nullptr;

  void check(CUresult result) const {
    if (result != CUDA_SUCCESS) throw_driver_error(name, result);
  }
  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }
};

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared
#define SINTER_MEMBER(name, version) DriverFunction<PFN_##name##_v##version> name{#name};
  SINTER_DRIVER_FUNCTIONS(SINTER_MEMBER)
#undef SINTER_MEMBER
};

// Opens the driver on first use, without initialising it. Throws DeviceError if there is none.
const Driver& driver();

// The driver takes a device's addresses as integers.
inline CUdeviceptr device_address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace sinter::cuda
