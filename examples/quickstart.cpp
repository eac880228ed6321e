#include <sinter/sinter.hpp>

#include <iostream>
#include <vector>

using sinter::keepdims;
using sinter::Tensor;

int main() {
  // Traced and compiled on its first call. The whole body becomes one kernel.
  const auto probabilities = sinter::jit([](const Tensor& x, const Tensor& temperature) {
    const Tensor e = exp((x - max(x, -1, keepdims)) / temperature);
    return e / sum(e, -1, keepdims);
  });

  std::vector<float> scores{1, 2, 3, 4, 4, 4};
  const Tensor x = sinter::borrow(scores.data(), {2, 3});  // Nothing is copied.

  std::cout << probabilities(x, 0.5) << '\n';
  std::cout << probabilities.explain(x, 0.5) << '\n';

  assign(x, probabilities(x, 2.0));  // A new number needs no new trace.
  std::cout << scores[0] << '\n';    // 0.186324
}
