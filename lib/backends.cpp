#include "lib/backends.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cuda/backend.hpp"
#include "lib/context_impl.hpp"

#include <fmt/format.h>

namespace sinter {

runtime::Backend* lib::backend_of(DeviceType type) {
#ifdef SINTER_WITH_CUDA
  if (type == DeviceType::cuda) return &cuda::backend();
#endif
  return type == DeviceType::cpu ? &cpu::backend() : nullptr;
}

const runtime::Target& lib::target_for(const std::string& name, Device device) {
  if (name.empty()) return current_context().queue(device).target();
  const runtime::Target* target = nullptr;
  for_each_backend(
      [&](runtime::Backend& backend) { target = target != nullptr ? target : backend.find_target(name); });
  if (target != nullptr) return *target;
  throw DeviceError(fmt::format(
      "there is no target \"{}\": {}", name,
      backend_of(DeviceType::cuda) != nullptr
          ? "targets are named like avx2 or sm_90"
          : "sinter was built without its CUDA back end, and a CPU's targets are named like avx2"));
}

bool is_available(Device device) {
  runtime::Backend* backend = lib::backend_of(device.type());
  return backend != nullptr && backend->is_available(device.ordinal(), lib::current_context().options);
}

bool is_available(CpuIsa isa) { return cpu::backend().is_available(0, {.cpu_isa = isa}); }

}  // namespace sinter
