// Hands benchmarks to Google Benchmark.
#include "bench/timing.hpp"

namespace bench {

std::string full_name(sinter::Device device, const std::string& name) {
  return (device == sinter::Device::cpu() ? "cpu/" : "cuda/") + name;
}

void add(sinter::Device device, const std::string& name, std::function<void(benchmark::State&)> body,
         double seconds_per_repetition) {
  const std::string label = full_name(device, name);
  const auto guarded = [label, body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const std::exception& error) {
      failures().insert(label + ": " + error.what());
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(label.c_str(), guarded)
      ->UseManualTime()
      ->MinTime(seconds_per_repetition)
      ->Unit(benchmark::kMicrosecond);
}

std::set<std::string>& failures() {
  static std::set<std::string> reasons;
  return reasons;
}

}  // namespace bench
