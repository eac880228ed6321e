// What the code in docs/background.md takes as given.
#pragma once

#include <Eigen/Core>
#include <sinter/eigen.hpp>

#include <vector>

using sinter::Tensor;

extern const std::vector<float> block;
extern const Tensor x;
float loudness_in_plain_cpp(const std::vector<float>& samples);

namespace section_eigen {
extern Eigen::ArrayXf a, b, x, y;
}
