// A build without dlpack.h.
#include "test/support/check.hpp"

namespace test {
namespace {

TEST_CASE("a build without DLPack says so", "[dlpack]") {
  CHECK_ERROR(sn::to_dlpack(sn::empty({1})), Error, "to_dlpack", "built without DLPack");
  CHECK_ERROR(sn::from_dlpack(static_cast<DLManagedTensor*>(nullptr)), Error, "built without DLPack");
}

}  // namespace
}  // namespace test
