// What the code in docs/eigen.md takes as given.
#pragma once

#include <Eigen/Core>
#include <unsupported/Eigen/CXX11/Tensor>

namespace section_eigen {
extern Eigen::ArrayXXf x, y;
}

namespace section_products {
extern Eigen::MatrixXf a, b, c, w, x, y;
extern Eigen::VectorXf bias;
extern Eigen::Tensor<float, 2> t, u, v;
extern const Eigen::array<Eigen::IndexPair<int>, 1> pairs;
}  // namespace section_products

namespace section_batches {
extern Eigen::ArrayXf g, m, p, v;
}

namespace section_between_eigen_and_sinter_tensor {
extern Eigen::MatrixXf b, w, x;
}

namespace section_on_a_gpu {
extern float *device_x, *device_y;
extern const Eigen::Index rows, columns;
}  // namespace section_on_a_gpu
