// Times each workload fused, unfused and in Eigen, after checking that they agree.
#include "bench/eigen.hpp"
#include "bench/suites.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <tbb/task_arena.h>

#include <memory>
#include <stdexcept>

namespace bench {
namespace {

using sinter::Device;
using sinter::DType;
using sinter::Tensor;

// Floats may differ by rounding, measured against the element and the typical one. A few integers may differ
// altogether, where a float was within rounding of a tie.
void require_agreement(const Tensors& fused, const Tensors& others, const char* other_name) {
  for (std::size_t i = 0; i < fused.size(); ++i) {
    const DType dtype = fused[i].dtype();
    const bool integral = dtype != DType::float32 && dtype != DType::bfloat16;
    const double tolerance = integral ? 0 : dtype == DType::bfloat16 ? 1.0 / 16 : 1e-4;
    const Tensor a = astype(fused[i], DType::float32), b = astype(others.at(i), DType::float32);
    const Tensor agrees = abs(a - b) <= tolerance * (abs(b) + mean(abs(b)));
    const std::int64_t differing = a.size() - sum(agrees).item<std::int64_t>();
    if (differing < 0 || differing > (integral ? a.size() / 10'000 : 0)) {
      throw std::runtime_error(fmt::format("{} of the {} elements of result {} differ between fused and {}",
                                           differing, a.size(), i, other_name));
    }
  }
}

const sinter::Context& unfused_context() {
  static const sinter::Context context({.fuse = false});
  return context;
}

// A workload with its arguments, compiled and checked.
struct Case {
  Case(const Workload& workload, Device device)
      : workload(workload), arguments(random_arguments(workload, device)), function(workload.function) {
    const std::int64_t launches = sinter::stats().launches;
    results = function(arguments);
    kernels = sinter::stats().launches - launches;
    const auto unfused_results = [&] {
      const sinter::ContextScope scope(unfused_context());
      return function(arguments);
    };
    require_agreement(results, unfused_results(), "unfused");
  }

  // Every argument read once, and every result written once.
  std::int64_t bytes() const {
    std::int64_t total = 0;
    for (const Tensors* tensors : {&arguments, &results})
      for (const Tensor& tensor : *tensors) total += tensor.size() * itemsize(tensor.dtype());
    return total;
  }

  const Workload& workload;
  Tensors arguments;
  sinter::Function<Tensors(Tensors)> function;
  Tensors results;
  std::int64_t kernels = 0;
};

// A workload's benchmarks and their repetitions run one after another, so only the latest case is kept.
const Case& prepared(const Workload& workload, Device device) {
  static std::unique_ptr<Case> latest;
  if (!latest || &latest->workload != &workload) {
    latest.reset();
    latest = std::make_unique<Case>(workload, device);
  }
  return *latest;
}

void time_calls(benchmark::State& state, const Case& subject) {
  const auto call = [&] { subject.function(subject.arguments); };
  call();
  sinter::synchronize();
  time_work(state, call, sinter::synchronize);
}

void time_fused(benchmark::State& state, const Case& subject) {
  time_calls(state, subject);
  state.counters["bytes"] = subject.bytes();
  state.counters["kernels"] = subject.kernels;
}

void time_unfused(benchmark::State& state, const Case& subject) {
  const sinter::ContextScope scope(unfused_context());
  time_calls(state, subject);
}

// The module holds code for the processor that built it, so it is opened only when it is needed.
EigenWorkload eigen_workload(const std::string& name) {
  static void* const module = dlopen("libsinter_bench_eigen.so", RTLD_NOW);
  if (module == nullptr) throw std::runtime_error("cannot open libsinter_bench_eigen.so");
  return reinterpret_cast<decltype(&find_eigen_workload)>(dlsym(module, "find_eigen_workload"))(name.c_str());
}

std::vector<EigenOperand> as_operands(const Tensors& tensors) {
  std::vector<EigenOperand> operands;
  for (const Tensor& x : tensors) {
    const std::int64_t columns = x.ndim() == 0 ? 1 : x.shape(-1);
    operands.push_back({const_cast<void*>(x.data()), x.size() / columns, columns});
  }
  return operands;
}

// Eigen writes into the same results each time, which spares it the cost of allocating them.
void time_eigen(benchmark::State& state, const Case& subject, int threads) {
  const EigenWorkload run = eigen_workload(subject.workload.name);
  Tensors results;
  for (const Tensor& like : subject.results) {
    results.push_back(sinter::empty(like.shape(), like.dtype()));
    assign(results.back(), 0);  // Reused memory may hold the right answer already.
  }
  const std::vector<EigenOperand> in = as_operands(subject.arguments), out = as_operands(results);
  const auto call = [&] { run(in.data(), out.data(), threads); };
  call();
  require_agreement(subject.results, results, "Eigen");
  time_work(state, call, [] {});
}

}  // namespace

void add_workloads(Device device) {
  for (const Size size : {Size::large, Size::small}) {
    for (const Workload& listed : workloads(device.type(), size)) {
      const auto workload = std::make_shared<const Workload>(listed);
      const auto add_variant = [&](const char* variant, auto time, auto... settings) {
        add(device, fmt::format("{}/{}/{}", size == Size::large ? "large" : "small", listed.name, variant),
            [=](benchmark::State& state) { time(state, prepared(*workload, device), settings...); });
      };
      add_variant("fused", time_fused);
      add_variant("unfused", time_unfused);
      if (device != Device::cpu()) continue;
      add_variant("eigen", time_eigen, tbb::this_task_arena::max_concurrency());
      // Waking a thread can cost more than it saves. The table shows the faster of the two.
      if (size == Size::small) add_variant("eigen_serial", time_eigen, 1);
    }
  }
}

}  // namespace bench
