// A tensor seen as rows to reduce: its axes are checked once, however many reductions then run along them.
#pragma once

#include "lib/ops/checks.hpp"

#include <sinter/elementwise.hpp>

namespace sinter::lib {

class Rows {
 public:
  Rows(Name name, const Tensor& x, const Axes& axes, bool keepdims = true)
      : name_(name), axes_(reduced_axes(name, axes, x.shape().size())), keepdims_(keepdims) {
    check_computable(name, x.dtype());
    for (const std::int64_t axis : axes_) length_ *= x.shape()[axis];
  }

  const Dims& axes() const { return axes_; }
  std::int64_t length() const { return length_; }

  // These take any tensor with the shape of the first.
  Tensor reduce(ir::Combiner combiner, const Tensor& x) const {
    return lib::reduce(name_, combiner, x, axes_, keepdims_);
  }
  Tensor mean(const Tensor& x) const { return reduce(ir::Combiner::sum, x) / static_cast<double>(length_); }

 private:
  Name name_;
  Dims axes_;
  bool keepdims_;
  std::int64_t length_ = 1;
};

}  // namespace sinter::lib
