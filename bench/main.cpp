// Runs the benchmarks on every available device. It takes Google Benchmark's options.
#include "bench/suites.hpp"
#include "bench/table.hpp"
#include "bench/timing.hpp"

#include <fmt/core.h>

namespace {

void add_device(sinter::Device device, void (*add_baselines)()) {
  if (!is_available(device)) {
    fmt::print(stderr, "Skipping {}, which is not available.\n", to_string(device));
    return;
  }
  add_baselines();
  // Straight after the bare launch that they are compared with, since a host's speed drifts.
  bench::add_latencies(device);
  bench::add_workloads(device);
}

// Every floor needs the copy, so a filter that selects benchmarks selects it too.
std::string filter_with_copy() {
  const std::string filter = benchmark::GetBenchmarkFilter();
  return filter.empty() || filter == "all" || filter.starts_with('-') ? filter : filter + "|/copy";
}

}  // namespace

int main(int argc, char** argv) {
  std::string default_repetitions = "--benchmark_repetitions=5";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, default_repetitions.data());
  int count = std::ssize(arguments);
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  add_device(sinter::Device::cpu(), bench::add_cpu_baselines);
  bench::add_planning();
#ifdef SINTER_WITH_CUDA
  add_device(sinter::Device::cuda(), bench::add_cuda_baselines);
#endif

  bench::TableReporter table;
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&table, filter_with_copy());
  std::fflush(stdout);
  for (const std::string& failure : bench::failures()) fmt::print(stderr, "FAILED {}\n", failure);
  return matched > 0 && bench::failures().empty() ? 0 : 1;
}
