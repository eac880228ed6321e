// How time and temporary memory grow from the large size to ten times that.
//   sinter-bench-growth [cuda]
#include "bench/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

namespace {

namespace sn = sinter;

struct Subject {
  Subject(const bench::Workload& workload, sn::Device device)
      : function(workload.function), arguments(bench::random_arguments(workload.inputs, device)) {}

  double seconds_per_call(int calls) const {
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < calls; ++k) function(arguments);
    sn::synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }

  double temporaries_percent() const {
    double bytes = 0;
    for (const sn::Tensor& x : arguments) bytes += static_cast<double>(x.size() * itemsize(x.dtype()));
    return 100 * static_cast<double>(function.explain(arguments).temporary_bytes) / bytes;
  }

  sn::Function<bench::Tensors(const bench::Tensors&)> function;
  bench::Tensors arguments;
};

// They take turns of about the same length, so that a busy machine slows both alike.
double time_growth(const Subject& large, const Subject& tenfold) {
  std::array<double, 11> ratios{};
  for (double& ratio : ratios) ratio = tenfold.seconds_per_call(2) / large.seconds_per_call(20);
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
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
    sn::clear_caches();
    const Subject before(large[k], device), after(tenfold[k], device);
    fmt::print("{:22}{:12.2f}{:21.3f} to {:7.3f}\n", large[k].name, time_growth(before, after),
               before.temporaries_percent(), after.temporaries_percent());
  }
}
