// What it takes to trace, fuse, schedule and lower a large graph. Nothing is compiled or run.
#include "bench/suites.hpp"
#include "bench/timing.hpp"

#include <fmt/core.h>

#include <array>

namespace bench {
namespace {

namespace sn = sinter;
using sn::Tensor;
using Tensors = std::vector<Tensor>;

// `results` starts as a copy of the 256 x 512 argument `x`. Each step adds about so many operators.
struct Kind {
  const char* name;
  int operators;
  void (*step)(Tensors& results, const Tensor& x, const Tensor& indices, int number);
};

constexpr std::array kinds{
    Kind{"chain", 4,
         [](Tensors& results, const Tensor& x, const Tensor&, int) {
           results[0] = sn::tanh(results[0] * 0.5 + x) - results[0];
         }},
    Kind{"layer_norms", 10,
         [](Tensors& results, const Tensor& x, const Tensor&, int number) {
           const Tensor weight = sn::slice(x, 0, number % 256, number % 256 + 1);
           results[0] = sn::layer_norm(results[0], -1) * weight + x;
         }},
    Kind{"fan_out", 2,
         [](Tensors& results, const Tensor& x, const Tensor&, int number) {
           results.push_back(sn::exp(x * (number + 0.5)));
         }},
    Kind{"small_kernels", 5,
         [](Tensors& results, const Tensor& x, const Tensor&, int number) {
           const Tensor part = sn::slice(sn::slice(x, 0, 0, 2 + number % 251), 1, 0, 2 + number % 509);
           const Tensor squares = sn::abs(part * part - 1);
           results.push_back(sn::sqrt(number % 2 == 0 ? sn::sum(squares, 0) : sn::max(squares, 1)));
         }},
    Kind{"scatters", 5,
         [](Tensors& results, const Tensor&, const Tensor& indices, int) {
           results[0] =
               sn::index_add(results[0], indices, sn::tanh(sn::take(results[0], indices, 0) * 2) + 1);
         }},
    Kind{"writes", 4,
         [](Tensors& results, const Tensor&, const Tensor&, int number) {
           const auto row = [&](int k) { return sn::slice(results[0], 0, k % 256, k % 256 + 1); };
           sn::assign(row(number + 1), sn::tanh(row(number) * 2) + row(number + 7));
         }},
};

void time_planning(benchmark::State& state, const Kind& kind, int nodes, const std::string& target) {
  const Tensor array = sn::empty({256, 512}), rows = sn::empty({256}, sn::DType::int64);
  const auto function = sn::jit([&](const Tensor& x, const Tensor& indices) {
    Tensors results{x + 1};
    for (int number = 0; number < nodes / kind.operators; ++number) kind.step(results, x, indices, number);
    return results;
  });
  std::size_t kernels = 0;
  while (state.KeepRunning())
    time_batch(
        state, 1, [&] { kernels = function.explain(array, rows, {.target = target}).kernels.size(); }, [] {});
  state.counters["kernels"] = static_cast<double>(kernels);
}

}  // namespace

void add_planning() {
  for (const Kind& kind : kinds) {
    for (const int nodes : {1'000, 10'000}) {
      const auto add_for = [&](const std::string& target, std::string_view suffix) {
        add(sn::Device::cpu(), fmt::format("planning/{}/{}{}", kind.name, nodes, suffix),
            [=](benchmark::State& state) { time_planning(state, kind, nodes, target); });
      };
      add_for("", "");
#ifdef SINTER_WITH_CUDA
      add_for("sm_90", "/sm_90");
#endif
    }
  }
}

}  // namespace bench
