// Hands benchmarks to Google Benchmark.
#include "bench/timing.hpp"

namespace bench {

void add(sinter::Device device, const std::string& name, std::function<void(benchmark::State&)> body,
         double seconds_per_repetition) {
  const std::string full_name = (device == sinter::Device::cpu() ? "cpu/" : "cuda/") + name;
  const auto guarded = [full_name, body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const std::exception& error) {
      failures().insert(full_name + ": " + error.what());
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(full_name.c_str(), guarded)
      ->UseManualTime()
      ->MinTime(seconds_per_repetition)
      ->Unit(benchmark::kMicrosecond);
}

std::set<std::string>& failures() {
  static std::set<std::string> reasons;
  return reasons;
}

}  // namespace bench
