// Activations and normalisations, composed from the other operators.
#pragma once

#include <sinter/tensor.hpp>

#include <cstdint>
#include <optional>

namespace sinter {

SINTER_API Tensor relu(const Tensor& x);
SINTER_API Tensor sigmoid(const Tensor& x);
SINTER_API Tensor silu(const Tensor& x);
/// log(1 + exp(x)), without overflow.
SINTER_API Tensor softplus(const Tensor& x);

enum class Approximation : std::uint8_t { none, tanh };

struct GeluOptions {
  Approximation approximate = Approximation::none;
};

SINTER_API Tensor gelu(const Tensor& x, const GeluOptions& options = {});

SINTER_API Tensor softmax(const Tensor& x, const Axes& axes = -1);
SINTER_API Tensor log_softmax(const Tensor& x, const Axes& axes = -1);

struct NormOptions {
  /// The normalised values are multiplied by `weight`, and then `bias` is added. Both broadcast to `x`.
  std::optional<Tensor> weight = {};
  std::optional<Tensor> bias = {};
  /// Added under the square root. The default is 1e-5 for `layer_norm`, and for `rms_norm` the machine
  /// epsilon of the type that it computes in.
  std::optional<double> eps = {};
};

/// (x - mean) / sqrt(variance + eps), in the dtype of `x`.
SINTER_API Tensor layer_norm(const Tensor& x, const Axes& axes = -1, const NormOptions& options = {});
/// x / sqrt(mean(x * x) + eps), in the dtype of `x`.
SINTER_API Tensor rms_norm(const Tensor& x, const Axes& axes = -1, const NormOptions& options = {});

}  // namespace sinter
