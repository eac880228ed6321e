// Passing tensors to and from other libraries by DLPack, with no copy.
#pragma once

#include <sinter/tensor.hpp>

// Declared here so that the host may use any version of dlpack.h.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace sinter {

/// A tensor over the producer's memory. It takes over the struct, even if it throws, and calls the deleter
/// once sinter's work on the memory is over. On a GPU the elements must be ready in the order of the current
/// context's stream.
SINTER_API Tensor from_dlpack(DLManagedTensorVersioned* managed);
SINTER_API Tensor from_dlpack(DLManagedTensor* managed);

/// Evaluates, and gives a struct that keeps the memory alive until the caller calls its deleter. On a GPU the
/// elements are ready in the order of the current context's stream, and the struct holds that context.
[[nodiscard]] SINTER_API DLManagedTensorVersioned* to_dlpack(const Tensor& tensor);
/// The same as the struct from before DLPack 1.0. That has no read-only flag, so const memory is refused.
[[nodiscard]] SINTER_API DLManagedTensor* to_dlpack_legacy(const Tensor& tensor);

}  // namespace sinter
