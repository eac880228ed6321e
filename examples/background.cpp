// A service that must answer from its first request on: plain C++ does the work until the kernel is there.
#include <sinter/sinter.hpp>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

using sinter::Tensor;

namespace {

constexpr int samples = 4096;

float loudness_in_plain_cpp(const std::vector<float>& block) {
  return std::sqrt(std::inner_product(block.begin(), block.end(), block.begin(), 0.0F) / samples);
}

}  // namespace

int main() {
  const auto loudness = sinter::jit([](const Tensor& x) { return sqrt(mean(x * x)); });

  // At start-up there is no data yet, and its shape is enough.
  const std::shared_future<void> compiled = loudness.prepare(sinter::placeholder({samples}));

  std::vector<float> block(samples, 0.5F);
  const Tensor x = sinter::borrow(block.data(), {samples});
  const auto answer = [&] {
    const bool is_ready = loudness.is_ready(x);
    const float value = is_ready ? loudness(x).item<float>() : loudness_in_plain_cpp(block);
    std::cout << value << (is_ready ? " from the kernel\n" : " from plain C++\n");
    return value;
  };

  const float first = answer();
  compiled.get();  // A service would go on answering. This throws if the compiler has failed.
  return loudness.is_ready(x) && answer() == first ? EXIT_SUCCESS : EXIT_FAILURE;
}
