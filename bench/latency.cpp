// What a warm call costs when there is little to compute.
#include "bench/suites.hpp"
#include "bench/timing.hpp"

#include <numeric>
#include <stdexcept>

namespace bench {
namespace {

using sinter::Device;
using sinter::Tensor;

void time_warm_call(benchmark::State& state, Device device, bool borrow_each_time) {
  constexpr int count = 64;
  std::vector<float> values(3 * count);
  std::iota(values.begin(), values.end(), 0.0F);
  const Tensor memory = sinter::tensor(values).to(device);
  auto* const base = const_cast<float*>(memory.data<float>());
  const auto part = [&](int i) { return sinter::borrow(base + i * count, {count}, {.device = device}); };
  const Tensor out = part(0), x = part(1), y = part(2);
  const auto axpy =
      sinter::jit([](const Tensor& out, const Tensor& x, const Tensor& y) { assign(out, 2 * x + y); });

  axpy(out, x, y);
  for (int i = 0; i < count; ++i) values[i] = 2 * values[count + i] + values[2 * count + i];
  if (memory.to_vector<float>() != values) throw std::runtime_error("the call wrote wrong values");

  if (borrow_each_time) {
    time_host(state, [&] { axpy(part(0), part(1), part(2)); }, sinter::synchronize);
  } else {
    time_host(state, [&] { axpy(out, x, y); }, sinter::synchronize);
  }
}

}  // namespace

void add_latencies(Device device) {
  add(device, "latency/warm_call", [=](benchmark::State& state) { time_warm_call(state, device, false); });
  add(device, "latency/warm_call_with_borrow",
      [=](benchmark::State& state) { time_warm_call(state, device, true); });
}

}  // namespace bench
