// Asks which kernels a graph becomes, for processors that need not be here.
#pragma once

#include "test/support/check.hpp"

namespace test {

// Those of the names that this build plans for.
inline std::vector<std::string> targets(std::vector<std::string> names = {"avx2", "sm_90"}) {
  std::erase_if(names, std::not_fn(plans_for));
  return names;
}

inline std::size_t kernel_count(const Tensors& outputs, const std::string& target) {
  return sn::explain(outputs, {.target = target}).kernels.size();
}

inline sn::KernelReport only_kernel(const sn::Explanation& plan) {
  INFO(plan);
  REQUIRE(plan.kernels.size() == 1);
  return plan.kernels[0];
}

inline sn::KernelReport only_kernel(const Tensors& outputs, const std::string& target) {
  return only_kernel(sn::explain(outputs, {.target = target}));
}

}  // namespace test
