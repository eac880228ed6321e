// Stands in for dlpack.cpp where dlpack.h was not found, so that hosts link either way.
#include <sinter/dlpack.hpp>
#include <sinter/error.hpp>

#include <string>

namespace sinter {
namespace {

[[noreturn]] void refuse(const std::string& name) {
  throw Error(name +
              ": sinter was built without DLPack, which needs dlpack/dlpack.h of version 1.0 or later");
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* /*managed*/) { refuse("from_dlpack"); }
Tensor from_dlpack(DLManagedTensor* /*managed*/) { refuse("from_dlpack"); }
DLManagedTensorVersioned* to_dlpack(const Tensor& /*tensor*/) { refuse("to_dlpack"); }
DLManagedTensor* to_dlpack_legacy(const Tensor& /*tensor*/) { refuse("to_dlpack_legacy"); }

}  // namespace sinter
