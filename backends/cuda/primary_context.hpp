// A GPU's primary context, which sinter shares with a host that uses the CUDA runtime API.
#pragma once

#include "backends/cuda/driver.hpp"
#include "jit/log.hpp"

#include <exception>

namespace sinter::cuda {

// Lives as long as the process.
class PrimaryContext {
 public:
  // Readies this thread for driver calls, and then leaves it as it was. The context is current, and a capture
  // in global mode on another thread forbids nothing.
  class Scope {
   public:
    [[nodiscard]] explicit Scope(const PrimaryContext& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    bool pushed_ = false;
    CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  PrimaryContext(CUdevice device, int ordinal);

  // Throws DeviceError if the driver has shut down or the host has reset the GPU. Every handle and all mapped
  // memory is then invalid, and must not be touched.
  void require_alive() const;
  bool owns(CUstream stream) const;

  // For destructors, which may run after the context has gone and taken all that they would free.
  template <class Work>
  void if_alive(Work work) const noexcept {
    try {
      const Scope scope(*this);
      work();
    } catch (const std::exception& error) {
      runtime::write_log(LogLevel::debug, error.what());
    }
  }

 private:
  int ordinal_;
  CUcontext context_ = nullptr;
  unsigned long long id_ = 0;  // a reset keeps the handle, but not this
};

}  // namespace sinter::cuda
