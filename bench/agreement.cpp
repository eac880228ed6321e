// Compares results on their own device, where it takes no longer than computing them.
#include "bench/agreement.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace bench {
namespace {

using sinter::DType;
using sinter::Tensor;

double tolerance_of(DType dtype) {
  if (dtype == DType::bfloat16) return 1.0 / 16;
  if (dtype == DType::float16) return 1.0 / 128;
  return dtype == DType::float32 || dtype == DType::float64 ? 1e-4 : 0;
}

// Floats are measured against the element and the typical one.
Tensor agreeing(const Tensor& a, const Tensor& b, double tolerance) {
  if (tolerance == 0) return a == b;
  const Tensor got = astype(a, DType::float32), wanted = astype(b, DType::float32);
  return abs(got - wanted) <= tolerance * (abs(wanted) + mean(abs(wanted)));
}

}  // namespace

void require_agreement(const Tensors& fused, const Tensors& others, const char* other_name) {
  for (std::size_t i = 0; i < fused.size(); ++i) {
    const Tensor &a = fused[i], &b = others.at(i);
    const double tolerance = tolerance_of(a.dtype());
    const std::int64_t differing = a.size() - sum(agreeing(a, b, tolerance)).item<std::int64_t>();
    // A few integers may differ altogether, where a float was within rounding of a tie.
    if (differing < 0 || differing > (tolerance == 0 ? a.size() / 10'000 : 0)) {
      throw std::runtime_error(fmt::format("{} of the {} elements of result {} differ between fused and {}",
                                           differing, a.size(), i, other_name));
    }
  }
}

Tensors checked_results(const sinter::Function<Tensors(Tensors)>& function, const Tensors& arguments) {
  sinter::Options options = sinter::Context::current().options();
  options.fuse = false;
  const auto unfused = [&] {
    const sinter::ContextScope scope{sinter::Context(options)};
    return function(arguments);
  };
  Tensors results = function(arguments);
  require_agreement(results, unfused(), "unfused");
  return results;
}

}  // namespace bench
