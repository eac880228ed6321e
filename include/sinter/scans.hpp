// Running reductions: element i along the axis covers elements 0 to i. With no axis, `x` is flattened first.
#pragma once

#include <sinter/tensor.hpp>

#include <optional>

namespace sinter {

struct ScanOptions {
  /// The result's dtype, to which the elements are converted first.
  std::optional<DType> dtype = {};
};

// Integers and bool give int64.
SINTER_API Tensor cumsum(const Tensor& x, std::optional<Integer> axis = {}, const ScanOptions& options = {});
SINTER_API Tensor cumprod(const Tensor& x, std::optional<Integer> axis = {}, const ScanOptions& options = {});

// From a NaN on, every element is NaN.
SINTER_API Tensor cummax(const Tensor& x, std::optional<Integer> axis = {}, const ScanOptions& options = {});
SINTER_API Tensor cummin(const Tensor& x, std::optional<Integer> axis = {}, const ScanOptions& options = {});

/// `log(cumsum(exp(x)))` without overflow. Integers and bool give float32.
SINTER_API Tensor logcumsumexp(const Tensor& x, std::optional<Integer> axis = {},
                               const ScanOptions& options = {});

}  // namespace sinter
