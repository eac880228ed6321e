// Times each workload fused, unfused, in Eigen and on its first call, and each case of the sweeps fused.
#include "bench/agreement.hpp"
#include "bench/cublaslt.hpp"
#include "bench/eigen.hpp"
#include "bench/memory.hpp"
#include "bench/subject.hpp"
#include "bench/suites.hpp"
#include "bench/sweep/cases.hpp"
#include "bench/sweep/products.hpp"
#include "bench/timing.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <tbb/task_arena.h>

#include <stdexcept>

namespace bench {
namespace {

using sinter::Device;
using sinter::Tensor;

void time_calls(benchmark::State& state, const Subject& subject, const Tensors& arguments) {
  const auto call = [&] { subject.function(arguments); };
  call();
  sinter::synchronize();
  const std::int64_t launches = sinter::stats().launches;
  time_work(state, call, sinter::synchronize);
  state.counters["kernels"] = {static_cast<double>(sinter::stats().launches - launches),
                               benchmark::Counter::kAvgIterations};
}

void time_fused(benchmark::State& state, Subject& subject) {
  time_calls(state, subject, checked_arguments_of(subject));
  state.counters["bytes"] = subject.bytes.value_or(0);
}

void time_unfused(benchmark::State& state, Subject& subject) {
  static const sinter::Context unfused({.fuse = false});
  const Tensors& arguments = checked_arguments_of(subject);
  const sinter::ContextScope scope(unfused);
  time_calls(state, subject, arguments);
}

// Making the arguments has loaded the compiler.
void time_first_call(benchmark::State& state, const Subject& subject) {
  const Tensors& arguments = arguments_of(subject);
  while (state.KeepRunning()) {
    sinter::synchronize();
    sinter::clear_caches();
    const std::int64_t compiles = sinter::stats().compiles;
    time_batch(state, 1, [&] { subject.function(arguments); }, sinter::synchronize);
    if (sinter::stats().compiles == compiles) throw std::runtime_error("the call compiled nothing");
  }
  state.counters["extra_bytes"] = extra_bytes(subject, arguments);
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
void time_eigen(benchmark::State& state, Subject& subject, const std::string& workload, int threads) {
  const EigenWorkload run = eigen_workload(workload);
  const Tensors& arguments = checked_arguments_of(subject);
  const Tensors fused = subject.function(arguments);
  Tensors results;
  for (const Tensor& like : fused) {
    results.push_back(sinter::empty(like.shape(), like.dtype()));
    assign(results.back(), 0);  // Reused memory may hold the right answer already.
  }
  const std::vector<EigenOperand> in = as_operands(arguments), out = as_operands(results);
  const auto call = [&] { run(in.data(), out.data(), threads); };
  call();
  require_agreement(fused, results, "Eigen");
  time_work(state, call, [] {});
}

#ifdef SINTER_WITH_CUDA
// It too writes into the same result each time.
void time_cublaslt(benchmark::State& state, Subject& subject, const PlainProduct& product) {
  const Tensors& arguments = checked_arguments_of(subject);
  const Tensors fused = subject.function(arguments);
  const Tensor result = sinter::empty(fused[0].shape(), fused[0].dtype(), subject.device);
  assign(result, 0);
  const std::function<void()> call = cublaslt_call(product, arguments, result);
  call();
  require_agreement(fused, {result}, "cuBLASLt");
  time_work(state, call, sinter::synchronize);
}
#endif

void add_variant(Subject& subject, const char* variant, auto time, const auto&... settings) {
  add(subject.device, fmt::format("{}/{}", subject.name, variant),
      [=, &subject](benchmark::State& state) { time(state, subject, settings...); });
}

Subject& add_workload(Device device, const char* group, Size size, const Workload& workload) {
  const std::string name =
      fmt::format("{}{}/{}", group, size == Size::large ? "large" : "small", workload.name);
  Subject& subject = enlist({name, device, workload.inputs, workload.function});
  add_variant(subject, "fused", time_fused);
  add_variant(subject, "unfused", time_unfused);
  if (device != Device::cpu()) return subject;
  add_variant(subject, "eigen", time_eigen, workload.name, tbb::this_task_arena::max_concurrency());
  // Waking a thread can cost more than it saves. The table shows the faster of the two.
  if (size == Size::small) add_variant(subject, "eigen_serial", time_eigen, workload.name, 1);
  return subject;
}

}  // namespace

void add_workloads(Device device) {
  std::vector<Subject*> subjects;
  for (const Size size : {Size::large, Size::small}) {
    for (const Workload& workload : workloads(device.type(), size))
      subjects.push_back(&add_workload(device, "", size, workload));
    for (const Workload& workload : product_workloads(device.type(), size))
      subjects.push_back(&add_workload(device, "products/", size, workload));
  }
  // Last, since each empties the caches.
  for (Subject* subject : subjects) add_variant(*subject, "first_call", time_first_call);
}

void add_sweep(Device device) {
  // At least twice the last cache of the machines in docs/performance.md.
  const std::int64_t bytes = device == Device::cpu() ? 64 << 20 : 128 << 20;
  for (const auto cases : {sweep_cases, field_cases}) {
    for (const SweepCase& each : cases(bytes)) {
      const std::string name = fmt::format("sweep/{}/{}", each.series, each.x);
      Subject& subject = enlist({name, device, each.inputs, each.function, each.read_share});
      add(
          device, name + "/fused", [&subject](benchmark::State& state) { time_fused(state, subject); },
          0.002);
    }
  }
}

void add_plain_products(Device device) {
  for (const PlainProduct& product : plain_products(device.type())) {
    Subject& subject = enlist({.name = "plain/" + product.name(),
                               .device = device,
                               .inputs = product.inputs(model_dtype(device.type())),
                               .body = product,
                               .reference = std::bind_front(&PlainProduct::reference, product)});
    add(device, subject.name + "/fused", [&subject, product](benchmark::State& state) {
      time_fused(state, subject);
      state.counters["flops"] = 2.0 * product.batch * product.rows * product.columns * product.depth;
    });
#ifdef SINTER_WITH_CUDA
    if (device != Device::cpu()) add_variant(subject, "cublaslt", time_cublaslt, product);
#endif
  }
}

}  // namespace bench
