// How time and temporary memory grow from the large size to ten times that.
//   sinter-bench-growth [cuda]
#include "bench/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

namespace {

namespace sn = sinter;

struct Cost {
  double seconds;
  double temporary_bytes;
  double argument_bytes;
};

Cost cost_of(const bench::Workload& workload, sn::Device device) {
  const bench::Tensors arguments = bench::random_arguments(workload.inputs, device);
  const sn::Function<bench::Tensors(const bench::Tensors&)> function = workload.function;
  const int calls = device == sn::Device::cpu() ? 1 : 5;
  std::array<double, 7> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < calls; ++k) function(arguments);
    sn::synchronize();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::ranges::sort(times);
  double bytes = 0;
  for (const sn::Tensor& x : arguments) bytes += static_cast<double>(x.size() * itemsize(x.dtype()));
  return {times[times.size() / 2], static_cast<double>(function.explain(arguments).temporary_bytes), bytes};
}

std::vector<bench::Workload> all_workloads(sn::Device device, bench::Size size) {
  std::vector<bench::Workload> all = bench::workloads(device.type(), size);
  std::ranges::copy(bench::product_workloads(device.type(), size), std::back_inserter(all));
  return all;
}

}  // namespace

int main(int argc, char** argv) {
  const sn::Device device =
      argc > 1 && std::string_view(argv[1]) == "cuda" ? sn::Device::cuda() : sn::Device::cpu();
  const auto large = all_workloads(device, bench::Size::large),
             tenfold = all_workloads(device, bench::Size::tenfold);
  fmt::print("{:22}{:>12}{:>32}\n", "", "time grows", "temporaries, % of arguments");
  for (std::size_t k = 0; k < large.size(); ++k) {
    const Cost before = cost_of(large[k], device), after = cost_of(tenfold[k], device);
    fmt::print("{:22}{:12.2f}{:21.3f} to {:7.3f}\n", large[k].name, after.seconds / before.seconds,
               100 * before.temporary_bytes / before.argument_bytes,
               100 * after.temporary_bytes / after.argument_bytes);
    sn::clear_caches();
  }
}
