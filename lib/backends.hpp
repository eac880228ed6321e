// The back ends of this build.
#pragma once

#include "jit/backend.hpp"

namespace sinter::lib {

// Null if it was left out.
runtime::Backend* backend_of(DeviceType type);

template <class Visit>
void for_each_backend(Visit visit) {
  for (const DeviceType type : {DeviceType::cpu, DeviceType::cuda})
    if (runtime::Backend* backend = backend_of(type)) visit(*backend);
}

}  // namespace sinter::lib
