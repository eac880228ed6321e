// How every benchmark is registered and timed.
#pragma once

#include <benchmark/benchmark.h>
#include <sinter/sinter.hpp>

#include <chrono>
#include <functional>
#include <set>
#include <string>

namespace bench {

// "cpu/NAME" or "cuda/NAME".
std::string full_name(sinter::Device device, const std::string& name);

// Registers `body` under its full name. It reports its own wall time. If it throws, the run goes on
// and the reason joins `failures`.
void add(sinter::Device device, const std::string& name, std::function<void(benchmark::State&)> body,
         double seconds_per_repetition = 0.025);

std::set<std::string>& failures();

// Calls `call` `count` times, then `finish`, and adds the time to the benchmark's.
template <class Call, class Finish>
void time_batch(benchmark::State& state, std::int64_t count, const Call& call, const Finish& finish) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < count; ++i) call();
  finish();
  state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

// The time that the device needs for a call: a whole repetition is queued before `wait`.
template <class Call, class Wait>
void time_work(benchmark::State& state, const Call& call, const Wait& wait) {
  while (state.KeepRunningBatch(state.max_iterations)) time_batch(state, state.max_iterations, call, wait);
}

// The time that a call holds up the host. Waits are not timed, and come before a GPU's queue can fill.
template <class Call, class Wait>
void time_host(benchmark::State& state, const Call& call, const Wait& wait) {
  constexpr int batch = 256;
  call();
  wait();
  while (state.KeepRunningBatch(batch)) {
    time_batch(state, batch, call, [] {});
    wait();
  }
}

}  // namespace bench
