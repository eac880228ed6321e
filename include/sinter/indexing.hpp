// Reading and updating elements at positions that other tensors give.
//
// Indices have any integer dtype. One in [-n, 0) counts from the end of its axis of n elements. One outside
// [-n, n) reaches no memory and is an IndexError: at once if it is a number, and else when it is evaluated.
#pragma once

#include <sinter/tensor.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace sinter {

struct IndexOptions {
  /// When off, the caller promises that every index is in [-n, n). Negative ones still wrap.
  bool check_bounds = true;
  /// When off, a negative index is out of range.
  bool wrap = true;
};

/// NumPy's `x[i, :, j]` is `{i, {}, j}`: an entry for each leading axis, where `{}` takes the whole axis. The
/// tensors broadcast together. Their shape replaces the indexed axes if those are adjacent, and else comes
/// first.
using IndexList = std::vector<std::optional<Tensor>>;

/// The axes of `indices` replace `axis`. With no axis, `x` is flattened first.
SINTER_API Tensor take(const Tensor& x, const Tensor& indices, std::optional<Integer> axis = {},
                       const IndexOptions& options = {});
/// `indices` has the rank of `x`, and broadcasts with it on all axes but `axis`.
SINTER_API Tensor take_along_axis(const Tensor& x, const Tensor& indices, Integer axis = -1,
                                  const IndexOptions& options = {});
SINTER_API Tensor index(const Tensor& x, const IndexList& indices, const IndexOptions& options = {});

/// What becomes of the values that go to one element.
enum class Combine : std::uint8_t {
  /// The last in row-major order stays.
  set,
  add,
  multiply,
  /// For integers the sum wraps, and the quotient is rounded down.
  mean,
  min,
  max,
};

struct ScatterOptions {
  Combine combine = Combine::set;
  /// Whether the base's element is one of those values. An element that gets none keeps its own either way.
  bool include_self = true;
  // As in IndexOptions.
  bool check_bounds = true;
  bool wrap = true;
};

// Each of these gives an updated copy of `base`. The values are converted to its dtype, as by `assign`, and
// broadcast to the shape that `take`, `take_along_axis` or `index` would give.

[[nodiscard]] SINTER_API Tensor index_add(const Tensor& base, const Tensor& indices, const Tensor& values,
                                          Integer axis = 0, const IndexOptions& options = {});
[[nodiscard]] SINTER_API Tensor put_along_axis(const Tensor& base, const Tensor& indices,
                                               const Tensor& values, Integer axis = -1,
                                               const ScatterOptions& options = {});
[[nodiscard]] SINTER_API Tensor index_put(const Tensor& base, const IndexList& indices, const Tensor& values,
                                          const ScatterOptions& options = {});

}  // namespace sinter
