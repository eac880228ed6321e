// The host's own functions of numbers, within sinter's kernels.
#include "test/support/custom_kernels.hpp"
#include "test/support/plans.hpp"

namespace test {
namespace {

using sn::Tensor;

TEST_CASE("a scalar function fuses, as its source on a GPU and as its expression elsewhere", "[custom]") {
  const sn::ScalarFunction function(high_half());
  const auto rows = [&](const Tensor& a, const Tensor& b) {
    return sn::sum(function(a, b) + function(a, 1 << 30), -1);
  };
  on_each_place([&](const Place& place) {
    const Tensor a = sn::tensor({1 << 20, -(1 << 21), 8, 1 << 30}, {2, 2}).to(place.device);
    const Tensor b = sn::tensor({1 << 14, 1 << 13}).to(place.device);
    sn::eval(a, b);
    CHECK(sn::explain(rows(a, b)).kernels.size() == 1);
    CHECK(values_of(rows(a, b)) == Values{(1 << 18) - (1 << 19), 2 + (1 << 11) + (1 << 28)});
    CHECK(values_of(sn::jit(rows)(a, b)) == values_of(rows(a, b)));
  });
  if (!compiles_for_absent_gpu()) return;
  const sn::KernelReport kernel =
      only_kernel(compiled_for_gpu({rows(sn::empty({100, 1000}, int32), sn::empty({1000}, int32))}));
  CHECK(kernel.operators == std::vector<std::string>{"high_half", "high_half", "add", "cast", "sum"});
  CHECK(has(kernel.assembly, "mul.hi.s32"));
}

TEST_CASE("scalar functions of one name do not mix", "[custom]") {
  sn::ScalarDefinition other = high_half();
  other.cuda = "__device__ int high_half(int a, int b) { return a - b; }";
  other.elsewhere = [](const Tensors& x) { return x[0] - x[1]; };
  const sn::ScalarFunction first(high_half()), second(other);
  on_each_device([&](const Place& place) {
    const Tensor x = sn::tensor({1 << 20}).to(place.device);
    CHECK(values_of(first(x, x)) == Values{256});
    CHECK(values_of(second(x, x)) == Values{0});
    compile_for_absent_gpu({second(first(x, x), 6)});
    CHECK(values_of(second(first(x, x), 6)) == Values{250});
  });
}

TEST_CASE("a scalar function's macros end with it", "[custom]") {
  if (!compiles_for_absent_gpu()) return;
  const auto times = [](const std::string& factor) {
    sn::ScalarDefinition definition = high_half();
    definition.cuda = "#ifndef C\n  # define C(x) (x * " + factor +
                      ")\n#endif\nint high_half(int a, int b) { return C(a) ^ b; }";
    return sn::ScalarFunction(definition);
  };
  const Tensor x = sn::empty({3}, int32);
  const std::string ptx = only_kernel(compiled_for_gpu({times("12345")(times("54321")(x, x), x)})).assembly;
  CHECK((has(ptx, "12345") && has(ptx, "54321")));
}

TEST_CASE("wrong operands of a scalar function are refused", "[custom]") {
  const sn::ScalarFunction function(high_half());
  const Tensor x = sn::ones({3}, int32);
  CHECK_ERROR(function(x), ValueError, "high_half", "2 operands");
  CHECK_ERROR(function(x, 0.5), DTypeError, "operand 1", "int32");
  CHECK_ERROR(function(x, sn::ones({4}, int32)), ShapeError, "high_half", "[3]", "[4]");
  sn::ScalarDefinition definition = high_half();
  definition.elsewhere = [](const Tensors&) { return sn::ones({5}, int32); };
  CHECK_ERROR(sn::ScalarFunction(definition)(x, x), ShapeError, "high_half", "[5]");
  definition.elsewhere = {};
  CHECK_ERROR(sn::ScalarFunction(definition), ValueError, "elsewhere");
}

}  // namespace
}  // namespace test
