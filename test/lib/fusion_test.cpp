// Which kernels a graph becomes. `explain` needs no device, and never touches the inputs.
#include "bench/workloads.hpp"
#include "test/support/check.hpp"
#include "test/support/plans.hpp"

#include <sstream>

namespace test {
namespace {

constexpr std::int64_t side = 2048;
constexpr std::int64_t matrix_bytes = side * side * 4;

sn::Tensor matrix() { return sn::empty({side, side}); }

std::size_t most_kernels(const std::string& workload) {
  // The base is copied, and a CPU's threads may each fill a copy of their own, which are then combined.
  if (workload == "segment_sum") return 4;
  return workload == "layer_norm_backward" || workload == "column_moments" || workload == "squared_error" ? 2
                                                                                                          : 1;
}

TEST_CASE("each benchmark workload is one kernel, unless it combines rows", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  const bench::Size size = GENERATE(bench::Size::large, bench::Size::small);
  const auto workloads =
      bench::workloads(target == "avx2" ? sn::DeviceType::cpu : sn::DeviceType::cuda, size);
  CHECK(workloads.size() == 22);
  for (const bench::Workload& workload : workloads) {
    Tensors arguments;
    for (const bench::Input& argument : workload.inputs)
      arguments.push_back(sn::empty(argument.shape, argument.dtype));
    const Tensors outputs = workload.function(arguments);
    const sn::Explanation plan = sn::explain(outputs, {.target = target});
    INFO(workload.name << (size == bench::Size::large ? ", large\n" : ", small\n") << plan);
    CHECK(!plan.kernels.empty());
    CHECK(plan.kernels.size() <= most_kernels(workload.name));
    // Only partial sums may wait in memory, never an array of the input's size.
    const std::int64_t room = workload.name == "segment_sum"
                                  ? arguments[2].size()
                                  : arguments[0].size() / (workload.name == "layer_norm_backward" ? 4 : 16);
    if (size == bench::Size::large) CHECK(plan.temporary_bytes < room);
    if (target == "sm_90" && size == bench::Size::large) compile_for_absent_gpu(outputs);
  }
}

TEST_CASE("a pointwise chain reads its inputs once and writes only its result", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  const sn::Tensor x = matrix();
  const sn::Tensor y = sn::tanh(x * 2 + matrix()) * x;
  const sn::KernelReport kernel = only_kernel({y}, target);
  CHECK(kernel.bytes_read == 2 * matrix_bytes);
  CHECK(kernel.bytes_written == matrix_bytes);
  CHECK(kernel.cuts.empty());
  CHECK(!kernel.schedule.empty());
  CHECK(sn::explain(y, {.target = target}).temporary_bytes == 0);
}

TEST_CASE("reductions fuse with their producers, their consumers and each other", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  CAPTURE(target);
  const sn::Tensor x = matrix();
  const sn::Tensor y = sn::exp(x) * matrix();
  CHECK(only_kernel({sn::sum(y, 1)}, target).bytes_written == side * 4);
  CHECK(kernel_count({sn::sqrt(sn::sum(y, 1)) + 1}, target) == 1);
  CHECK(kernel_count({y / sn::sum(y, 1, sn::keepdims)}, target) == 1);
  CHECK(kernel_count({sn::softmax(sn::layer_norm(y))}, target) == 1);
  CHECK(kernel_count({y, sn::max(y, 1), sn::argmin(y, 1), sn::var(y, 1)}, target) == 1);
}

TEST_CASE("siblings share their read", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  const sn::Tensor x = matrix();
  CHECK(only_kernel({x + 1, x * x, x > 0}, target).bytes_read == matrix_bytes);
  CHECK(only_kernel({sn::min(x, 1), sn::max(x, 1)}, target).bytes_read == matrix_bytes);
}

TEST_CASE("views cost no kernel", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  CAPTURE(target);
  const sn::Tensor x = matrix();
  const auto strided = [](const sn::Tensor& t) {
    return sn::flip(sn::slice(sn::transpose(sn::reshape(t, {side / 2, 2, side})), 0, 1, {}, 2), 1);
  };
  CHECK(kernel_count({strided(x), sn::split(x, 2)[1], sn::broadcast_to(x, {2, side, side})}, target) == 0);
  CHECK(kernel_count({strided(x + 1) * 2}, target) == 1);
  CHECK(kernel_count({sn::reshape(sn::transpose(x + 1), {-1}) * 2}, target) == 1);
  CHECK(kernel_count({sn::pad(sn::concat({x + 1, -x}), {{1, -1}}) * 2}, target) == 1);
  CHECK(kernel_count({sn::stack({x, x * 2}) + sn::tile(sn::slice(x, 1, 0, side / 2), {2})}, target) == 1);
  CHECK(only_kernel({x + sn::ones({side, side}) * sn::arange(side)}, target).bytes_read == matrix_bytes);
}

TEST_CASE("common subexpressions and dead code go", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  const sn::Tensor x = matrix();
  const sn::Tensor shared = sn::exp(x) / sn::sum(x, 1, sn::keepdims);
  const sn::Tensor repeated = sn::exp(x) / sn::sum(x, 1, sn::keepdims);
  const std::vector<std::string> operators = only_kernel({shared * shared}, target).operators;
  CHECK(!operators.empty());
  CHECK(only_kernel({shared * repeated}, target).operators == operators);

  const auto wasteful = sn::jit([](const sn::Tensor& used, const sn::Tensor& unused) {
    const sn::Tensor dead = sn::sum(sn::sin(used) + unused, 0);
    return used + 1;
  });
  const sn::Explanation plan = wasteful.explain(x, matrix(), {.target = target});
  REQUIRE(plan.kernels.size() == 1);
  CHECK(plan.kernels[0].bytes_read == matrix_bytes);
  CHECK(plan.kernels[0].operators == only_kernel({x + 1}, target).operators);
}

TEST_CASE("a cut comes with its reason", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  const sn::Tensor x = matrix();
  const sn::Explanation plan = sn::explain(sn::softmax(sn::softmax(x, 1), 0), {.target = target});
  REQUIRE(plan.kernels.size() >= 2);
  CHECK(plan.kernels.front().cuts.empty());
  REQUIRE(!plan.kernels.back().cuts.empty());
  CHECK(plan.temporary_bytes > 0);

  std::ostringstream text;
  text << plan;
  for (const std::string& part : {target, plan.kernels.back().cuts[0], plan.kernels.back().schedule})
    CHECK(text.str().find(part) != std::string::npos);
}

TEST_CASE("costly work is not repeated under a broadcast", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  const sn::Tensor column_sums = sn::sum(matrix(), 0);
  std::int64_t bytes_read = 0;
  const sn::Explanation plan = sn::explain(sn::sum(matrix() * column_sums, 1), {.target = target});
  for (const sn::KernelReport& kernel : plan.kernels) bytes_read += kernel.bytes_read;
  INFO(plan);
  CHECK(plan.kernels.size() >= 2);
  CHECK(bytes_read < 3 * matrix_bytes);
}

TEST_CASE("temporaries are reused", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  sn::Tensor x = matrix();
  for (int step = 0; step < 12; ++step) x = sn::softmax(x, step % 2);
  const sn::Explanation plan = sn::explain(x, {.target = target});
  CHECK(plan.kernels.size() >= 12);
  CHECK(plan.temporary_bytes <= 3 * matrix_bytes);
}

TEST_CASE("with fusion off each operator is a kernel", "[fusion]") {
  const std::string target = GENERATE(from_range(targets()));
  sn::Tensor x = matrix();
  for (int step = 0; step < 5; ++step) x = sn::sin(x) + 1;
  CHECK(kernel_count({x}, target) == 1);

  // The context that is current at evaluation applies, not the one under which the graph was built.
  const sn::ContextScope scope(sn::Context({.fuse = false}));
  const sn::Explanation plan = sn::explain(x, {.target = target});
  CHECK(plan.kernels.size() == 10);
  CHECK(plan.temporary_bytes <= 2 * matrix_bytes);
  CHECK(!plan.kernels.back().cuts.empty());
}

TEST_CASE("explain foretells the launches, and itself runs and counts nothing", "[fusion]") {
  on_each_place([](const Place& place) {
    const sn::Tensor x = floats(std::vector<float>(64 * 100, 1), {64, 100}, place);
    const sn::Tensor y = sn::softmax(sn::softmax(x, 1), 0);
    const bool has_code = place.options.cpu_isa != sn::CpuIsa::interpreter;
    sn::Explanation plan;
    const Cost cost = cost_of([&] { plan = sn::explain(y, {.source = has_code, .assembly = has_code}); });
    CHECK(cost.compiles + cost.launches + cost.plans == 0);
    for (const sn::KernelReport& kernel : plan.kernels) {
      CHECK(kernel.source.empty() != has_code);
      CHECK(kernel.assembly.empty() != has_code);
    }
    CHECK(cost_of([&] { sn::eval(y); }).launches == std::ssize(plan.kernels));
    CHECK(sn::explain(y).kernels.empty());
  });
}

}  // namespace
}  // namespace test
