// Running expressions.
#pragma once

#include <sinter/tensor.hpp>

#include <concepts>
#include <vector>

namespace sinter {

/// Computes the tensors together, so that they share kernels. On a GPU this only queues the work.
SINTER_API void eval(const std::vector<Tensor>& tensors);

template <std::same_as<Tensor>... More>
void eval(const Tensor& first, const More&... more) {
  eval(std::vector<Tensor>{first, more...});
}

/// Writes `source`, broadcast and converted, into the memory of `target`, which may be any strided view.
/// The source, and every other expression built before the call, sees the values from before it.
/// After a fault in a kernel, such as a bad index, the target may have been written in part.
SINTER_API void assign(const Tensor& target, Tensor source);

}  // namespace sinter
