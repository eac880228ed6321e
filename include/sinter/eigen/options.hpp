// The settings of <sinter/eigen.hpp>. They need no Eigen, so libsinter can read them.
#pragma once

#include <sinter/device.hpp>

#include <cstdint>

namespace sinter {

struct EigenOptions {
  /// Eigen evaluates what cannot be translated. When off, that is a ValueError naming it, at every size.
  bool fallback = true;
  /// Eigen runs a statement that has less to gain than plain arithmetic on this many elements. 0 fuses all,
  /// those of fixed size too.
  std::int64_t min_size = 1 << 18;
  /// No statement on the CPU waits for the compiler: Eigen runs it until its kernels are there.
  bool background = false;
};

/// For Eigen::Tensor's `target.device(...) = expression`. On a GPU every operand must map its memory.
struct EigenDevice {
  Device device = Device::cpu();
  EigenOptions options = {};
};

}  // namespace sinter
