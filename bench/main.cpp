// Runs the benchmarks on every available device. It takes Google Benchmark's options, and --serve.
#include "bench/suites.hpp"
#include "bench/table.hpp"
#include "bench/timing.hpp"

#include <fmt/core.h>

#include <iostream>
#include <sstream>

namespace {

void add_device(sinter::Device device, void (*add_baselines)()) {
  if (!is_available(device)) return;
  add_baselines();
  // Straight after the bare launch that they are compared with, since a host's speed drifts.
  bench::add_latencies(device);
  bench::add_workloads(device);
  bench::add_sweep(device);
  bench::add_plain_products(device);
}

// Every floor needs the copy, so a filter that selects benchmarks selects it too.
std::string filter_with_copy() {
  const std::string filter = benchmark::GetBenchmarkFilter();
  return filter.starts_with('-') ? filter : filter + "|/copy";
}

// Runs what each line of the input selects, and answers with one line of JSON. Another program can then have
// sinter take turns with its own contenders.
void serve() {
  for (std::string filter; std::getline(std::cin, filter);) {
    std::ostringstream json;
    benchmark::JSONReporter reporter;
    reporter.SetOutputStream(&json);
    benchmark::RunSpecifiedBenchmarks(&reporter, filter);
    std::string line = json.str();
    std::erase(line, '\n');
    std::cout << line << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string default_repetitions = "--benchmark_repetitions=5",
              default_filter = "--benchmark_filter=-/(sweep|plain)/";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, {default_repetitions.data(), default_filter.data()});
  const bool serves = std::erase(arguments, std::string_view("--serve")) > 0;
  int count = std::ssize(arguments);
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  add_device(sinter::Device::cpu(), bench::add_cpu_baselines);
  bench::add_planning();
#ifdef SINTER_WITH_CUDA
  add_device(sinter::Device::cuda(), bench::add_cuda_baselines);
#endif

  if (serves) {
    serve();
    return 0;
  }
  for (const sinter::Device device : {sinter::Device::cpu(), sinter::Device::cuda()})
    if (!is_available(device))
      fmt::print(stderr, "Skipping {}, which is not available.\n", to_string(device));
  bench::TableReporter table;
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&table, filter_with_copy());
  std::fflush(stdout);
  for (const std::string& failure : bench::failures()) fmt::print(stderr, "FAILED {}\n", failure);
  return matched > 0 && bench::failures().empty() ? 0 : 1;
}
