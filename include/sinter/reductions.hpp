// Reductions over any set of axes; by default, and for `{}`, over all of them.
#pragma once

#include <sinter/tensor.hpp>

#include <optional>

namespace sinter {

struct ReduceOptions {
  /// Leave each reduced axis in place, with extent 1.
  bool keepdims = false;
  /// The result's dtype. Arithmetic reductions convert the elements to it first; the others convert their
  /// result.
  std::optional<DType> dtype = {};
};

struct VarianceOptions {
  /// The sum of squared deviations is divided by the count less this.
  double ddof = 0;
  bool keepdims = false;
  std::optional<DType> dtype = {};
};

namespace detail {
struct KeepDims {
  constexpr operator ReduceOptions() const { return {.keepdims = true}; }
  constexpr operator VarianceOptions() const { return {.keepdims = true}; }
};
}  // namespace detail

/// Short for `{.keepdims = true}`.
inline constexpr detail::KeepDims keepdims;

// Integers and bool give int64.
SINTER_API Tensor sum(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
SINTER_API Tensor prod(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

// These need a floating-point tensor, or a floating-point `dtype` option.
SINTER_API Tensor mean(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
SINTER_API Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
SINTER_API Tensor std(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});

/// Integers and bool give float32.
SINTER_API Tensor logsumexp(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

// NaN wins, and an empty axis is an error.
SINTER_API Tensor min(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
SINTER_API Tensor max(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

// The first position of the extreme, as int64. Over several axes it counts through them in row-major order.
SINTER_API Tensor argmin(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
SINTER_API Tensor argmax(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

SINTER_API Tensor any(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
SINTER_API Tensor all(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

}  // namespace sinter
