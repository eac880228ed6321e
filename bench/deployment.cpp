// What a host gains from a cache folder, and what it pays for running exported functions.
//   sinter-bench-deployment suite [cuda]    each small workload once; repeat it under one SINTER_CACHE_DIR
//   sinter-bench-deployment export [cuda]   those exported, and then a layer with a dynamic batch
#include "bench/workloads.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

namespace {

namespace sn = sinter;
using bench::Tensors;
using sn::Tensor;
using Function = sn::Function<Tensors(const Tensors&)>;

std::vector<bench::Workload> small_workloads(sn::Device device) {
  std::vector<bench::Workload> all = bench::workloads(device.type(), bench::Size::small);
  std::ranges::copy(bench::product_workloads(device.type(), bench::Size::small), std::back_inserter(all));
  return all;
}

double milliseconds(const auto& work, int times = 1) {
  const auto start = std::chrono::steady_clock::now();
  for (int k = 0; k < times; ++k) work();
  sn::synchronize();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / times;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double median_of(int count, const auto& measure) {
  std::vector<double> values(count);
  std::ranges::generate(values, measure);
  return median(std::move(values));
}

// Only the calls count, since making the arguments may compile too.
void run_suite(sn::Device device) {
  std::vector<double> times;
  std::int64_t compiled = 0, read = 0;
  for (const bench::Workload& workload : small_workloads(device)) {
    const Tensors arguments = bench::random_arguments(workload.inputs, device);
    const Function function = workload.function;
    const sn::Stats before = sn::stats();
    times.push_back(milliseconds([&] { function(arguments); }));
    compiled += sn::stats().compiles - before.compiles;
    read += sn::stats().disk_hits - before.disk_hits;
  }
  fmt::print("{} workloads: {} kernels compiled and {} read; the median first call took {:.2f} ms\n",
             times.size(), compiled, read, median(times));
}

class Exported {
 public:
  Exported(const std::string& name, Function function, const Tensors& examples,
           const sn::ExportOptions& options = {}, const sn::LoadOptions& loading = {})
      : function_(std::move(function)) {
    const std::string path = std::filesystem::temp_directory_path() / fmt::format("{}.sinter", getpid());
    const double exporting = milliseconds([&] { function_.export_to(path, examples, options); });
    const auto load = [&] { loaded_ = sn::ExportedFunction(path, loading); };
    fmt::print("{:22} export {:7.1f} ms, {:8} bytes, load {:5.2f} ms", name, exporting,
               std::filesystem::file_size(path), median_of(9, [&] { return milliseconds(load); }));
    std::filesystem::remove(path);
  }

  void compare(const Tensors& arguments) const {
    const auto values = [](const Tensor& x) { return x.to_vector<double>(); };
    const bool agree = std::ranges::equal(function_(arguments), loaded_(arguments), {}, values, values);
    const auto jitted = [&] { function_(arguments); };
    const auto exported = [&] { loaded_(arguments); };
    const int times = 1 + static_cast<int>(2 / milliseconds(jitted, 5));
    const double ratio =
        median_of(101, [&] { return milliseconds(exported, times) / milliseconds(jitted, times); });
    fmt::print(", {:8.1f} us a call, {:.3f} of jit's time, {} values\n", 1e3 * milliseconds(exported, times),
               ratio, agree ? "the same" : "OTHER");
  }

 private:
  Function function_;
  sn::ExportedFunction loaded_;
};

// Adds to each row the one before it.
sn::CustomKernel add_previous_row() {
  const auto extent = [](int axis) { return [=](const auto& call) { return call.shape("x")[axis]; }; };
  return sn::CustomKernel({
      .name = "add_previous_row",
      .parameters = {sn::param::Input{"x", sn::DType::float32}, sn::param::Output{"y", "x"},
                     sn::param::Scalar{"width", sn::DType::int32, extent(1)}},
      .cuda = R"(__global__ void add_previous_row(const float* x, float* y, int width) {
        const int i = blockIdx.x * width + threadIdx.x;
        y[i] = blockIdx.x > 0 ? x[i] + x[i - width] : x[i];
      })",
      .launch = [=](const auto& call) { return sn::CudaLaunch{{extent(0)(call)}, {extent(1)(call)}}; },
      .cpu =
          [](const sn::CpuTask& task) {
            const auto* const x = task.read<float>("x");
            auto* const y = task.write<float>("y");
            const int width = task.scalar<int>("width");
            std::transform(x + width, x + task.size("x"), x, std::copy_n(x, width, y), std::plus());
          },
  });
}

void run_exports(sn::Device device) {
  for (const bench::Workload& workload : small_workloads(device)) {
    const Tensors arguments = bench::random_arguments(workload.inputs, device);
    Exported(workload.name, workload.function, arguments).compare(arguments);
  }

  const sn::CustomKernel kernel = add_previous_row();
  const Tensors weights = bench::random_arguments({{{256, 256}}, {{256}}}, device);
  const Function layer = [&](const Tensors& x) {
    return Tensors{softmax(kernel(gelu(matmul(x[0], weights[0]) + weights[1]))[0])};
  };
  const Tensor x = sn::placeholder({1, 256}, sn::DType::float32, device);
  const Exported exported("layer, batch 1 to 4096", layer, {x}, {.dynamic = {{{{x, 0}}, 1, 4096}}},
                          {.kernels = {kernel}});
  fmt::print("\n");
  for (const int batch : {1, 7, 64, 1000, 4096}) {
    fmt::print("  batch {:4}", batch);
    exported.compare(bench::random_arguments({{{batch, 256}}}, device));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  const sn::Device device = std::erase(words, "cuda") > 0 ? sn::Device::cuda() : sn::Device::cpu();
  if (words.size() != 1 || (words[0] != "suite" && words[0] != "export")) {
    fmt::print(stderr, "usage: sinter-bench-deployment (suite | export) [cuda]\n");
    return 2;
  }
  (words[0] == "suite" ? run_suite : run_exports)(device);
}
