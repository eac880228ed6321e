#include "backends/cuda/primary_context.hpp"

#include <sinter/error.hpp>

#include <fmt/format.h>

namespace sinter::cuda {

PrimaryContext::Scope::Scope(const PrimaryContext& context) {
  context.require_alive();
  const Driver& cuda = driver();
  CUcontext current = nullptr;
  cuda.cuCtxGetCurrent(&current);
  pushed_ = current != context.context_;
  if (pushed_) cuda.cuCtxPushCurrent(context.context_);
  cuda.cuThreadExchangeStreamCaptureMode.unchecked(&capture_mode_);
}

PrimaryContext::Scope::~Scope() {
  driver().cuThreadExchangeStreamCaptureMode.unchecked(&capture_mode_);
  CUcontext popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent.unchecked(&popped);
}

PrimaryContext::PrimaryContext(CUdevice device, int ordinal) : ordinal_(ordinal) {
  driver().cuDevicePrimaryCtxRetain(&context_, device);
  driver().cuCtxGetId(context_, &id_);
}

void PrimaryContext::require_alive() const {
  unsigned long long id = 0;
  const CUresult result = driver().cuCtxGetId.unchecked(context_, &id);
  if (result != CUDA_ERROR_CONTEXT_IS_DESTROYED) driver().cuCtxGetId.check(result);
  if (result != CUDA_SUCCESS || id != id_)
    throw DeviceError(
        fmt::format("cuda:{}: the host has reset the GPU, so sinter can no longer use it", ordinal_));
}

bool PrimaryContext::owns(CUstream stream) const {
  const Scope scope(*this);
  CUcontext owner = nullptr;
  driver().cuStreamGetCtx(stream, &owner);
  return owner == context_;
}

}  // namespace sinter::cuda
