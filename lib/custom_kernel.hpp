#pragma once

#include "ir/host_code.hpp"

#include <sinter/jit.hpp>

namespace sinter::detail {

struct CustomKernelImpl {
  using Arguments = std::vector<std::optional<Tensor>>;

  std::shared_ptr<const KernelDefinition> definition;
  std::int64_t id;
  // Writes take a trace, so a call that has any goes through this. It takes the constants apart from the
  // rest, as their dtypes and bits.
  Function<std::vector<Tensor>(Arguments, std::vector<std::pair<DType, std::uint64_t>>)> traced = {};
};

}  // namespace sinter::detail
