// How long a first call holds its caller, with and without compiling in the background.
#include <Eigen/Core>
#include <sinter/eigen.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

namespace {

using sinter::Tensor;

// The median, with empty caches each time. It leaves out the first round, which loads the compiler.
void report(const char* name, const std::function<void()>& call) {
  std::array<double, 21> times{};
  for (double& time : times) {
    sinter::clear_caches();
    const auto start = std::chrono::steady_clock::now();
    call();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    sinter::finish_preparing();
  }
  std::ranges::sort(times);
  fmt::print("{:20} {:8.3f} ms\n", name, times[times.size() / 2]);
}

}  // namespace

int main() {
  constexpr int size = 512;
  const Eigen::ArrayXXf x = Eigen::ArrayXXf::Random(size, size);
  Eigen::ArrayXXf y = x;

  const auto softmax = sinter::jit([](const Tensor& rows) { return sinter::softmax(rows); });
  const Tensor rows = sinter::borrow(x.data(), {size, size});
  report("jit call", [&] { softmax(rows); });
  report("jit prepare", [&] { softmax.prepare(rows); });

  const auto shares = x.exp() / (1 + x.exp());
  report("Eigen, plain", [&] { y = shares; });
  report("Eigen, fused", [&] { sinter::fused(y) = shares; });
  report("Eigen, background", [&] { sinter::fused(y, {.background = true}) = shares; });
}
