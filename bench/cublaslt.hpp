// A plain product as a host would have cuBLASLt make it.
#pragma once

#include "bench/sweep/products.hpp"

#include <functional>

namespace bench {

// The arguments are bfloat16. The algorithm is chosen once, and each call queues it on the legacy stream.
std::function<void()> cublaslt_call(const PlainProduct& product, const Tensors& arguments,
                                    const sinter::Tensor& result);

}  // namespace bench
