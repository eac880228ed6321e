// A function with a little of everything that a file can hold. The fixtures were exported from it, so it must
// not change what it computes.
#pragma once

#include "test/support/custom_kernels.hpp"

namespace test {

// Multiples of 1/4 from -1 to 1, whose sums and products are exact.
inline sinter::Tensor quarters(const sinter::Shape& shape, int stride) {
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  std::vector<float> values(size);
  for (std::int64_t i = 0; i < size; ++i) values[i] = static_cast<float>(i * stride % 9 - 4) / 4;
  return sinter::tensor(values, shape);
}

inline constexpr int layer_inputs = 24;

// Takes x of [batch, 24] and a number. It gives [batch, 16], and its column sums.
inline auto layer(const sinter::CustomKernel& polynomial, sinter::Device device) {
  const sinter::Tensor weights = quarters({layer_inputs, 16}, 5).to(device);
  return sinter::jit([=](const sinter::Tensor& x, const sinter::Tensor& a) {
    const sinter::Tensor hidden = relu(matmul(x, weights) + x.shape(0));
    const sinter::Tensor y = polynomial(hidden, std::nullopt, a, 2)[0] - 1;
    return std::vector{y, sum(y, 0)};
  });
}

inline void export_layer(const std::string& path, const sinter::CustomKernel& polynomial,
                         const std::string& target, int least, int most) {
  const sinter::Tensor x = sinter::placeholder({1, layer_inputs});
  layer(polynomial, {}).export_to(path, x, 1.0, {.target = target, .dynamic = {{{{x, 0}}, least, most}}});
}

}  // namespace test
