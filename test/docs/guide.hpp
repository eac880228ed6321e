// What the code in docs/guide.md takes as given.
#pragma once

#include <sinter/tensor.hpp>

// Earlier blocks make these.
extern const sinter::Tensor x, v, weights, inputs;
