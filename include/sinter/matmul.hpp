// Matrix products. The pointwise work on a product's result is done by the product's own kernel.
#pragma once

#include <sinter/tensor.hpp>

#include <optional>

namespace sinter {

struct MatmulOptions {
  /// The dtype that the sums are converted to. By default it is that of the operands.
  std::optional<DType> dtype = {};
};

/// As in NumPy: the last two axes are matrices and the others broadcast. A vector is one row on the left and
/// one column on the right. The operands have one dtype, and floats narrower than float32 are summed in
/// float32.
SINTER_API Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options = {});

}  // namespace sinter
