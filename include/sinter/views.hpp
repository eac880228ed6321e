// Rearranging elements. None of these costs a kernel of its own.
#pragma once

#include <sinter/tensor.hpp>

#include <optional>
#include <vector>

namespace sinter {

// Strided views: they alias `x`, see later writes to it, and can be assigned into.

/// One extent may be -1. Where no strides can express the result it is a lazy copy instead.
SINTER_API Tensor reshape(const Tensor& x, const Shape& shape);
/// Axis i of the result is axis `axes[i]` of `x`. By default the order is reversed.
SINTER_API Tensor transpose(const Tensor& x, const Axes& axes = {});
/// Swaps the last two axes.
SINTER_API Tensor matrix_transpose(const Tensor& x);
SINTER_API Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Python's `start:stop:step` along one axis; `{}` leaves an end open.
SINTER_API Tensor slice(const Tensor& x, Integer axis, std::optional<Integer> start,
                        std::optional<Integer> stop = {}, Integer step = 1);
SINTER_API Tensor flip(const Tensor& x, const Axes& axes = {});
/// Drops the given axes, which must have extent 1; by default all that have.
SINTER_API Tensor squeeze(const Tensor& x, const Axes& axes = {});
/// Adds axes of extent 1 at the given places of the result.
SINTER_API Tensor expand_dims(const Tensor& x, const Axes& axes);

/// Cuts an axis into `sections` equal parts.
template <detail::Integral Count>
std::vector<Tensor> split(const Tensor& x, Count sections, Integer axis = 0);
/// Cuts an axis before each of `indices`.
SINTER_API std::vector<Tensor> split(const Tensor& x, const Dims& indices, Integer axis = 0);

// Lazy copies: they keep the values that their operands had.

SINTER_API Tensor concat(const std::vector<Tensor>& tensors, Integer axis = 0);
SINTER_API Tensor stack(const std::vector<Tensor>& tensors, Integer axis = 0);
SINTER_API Tensor tile(const Tensor& x, const Dims& repeats);

/// How many elements `pad` adds at the two ends of an axis. A negative number removes them.
struct PadWidth {
  Integer before = 0;
  Integer after = 0;
};

/// Takes one width for each axis, or one for all of them, and a scalar to fill with.
SINTER_API Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const Tensor& value = 0);

/// `x` itself if it is dense and row-major, else a lazy copy that is.
SINTER_API Tensor ascontiguousarray(const Tensor& x);

namespace detail {
SINTER_API std::vector<Tensor> split_evenly(const Tensor& x, Integer sections, Integer axis);
}  // namespace detail

// A template, so that `{3}` means a list of one index and never a count.
template <detail::Integral Count>
std::vector<Tensor> split(const Tensor& x, Count sections, Integer axis) {
  return detail::split_evenly(x, sections, axis);
}

}  // namespace sinter
