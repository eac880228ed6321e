// Measures the memory that a call needs beyond its arguments and results.
#pragma once

#include "bench/subject.hpp"

namespace bench {

std::int64_t extra_bytes(const Subject& subject, const Tensors& arguments);

}  // namespace bench
