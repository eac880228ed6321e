// What the code in README.md takes as given.
#pragma once

#include <Eigen/Core>
#include <sinter/eigen.hpp>

extern Eigen::ArrayXf a, b, x, y;
