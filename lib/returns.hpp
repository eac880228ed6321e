// How the results of a function follow from its inputs, and from the memory that a run of its plan gives.
#pragma once

#include "jit/backend.hpp"
#include "lib/tensor_impl.hpp"

#include <sinter/detail/call.hpp>

#include <optional>
#include <span>
#include <vector>

namespace sinter::lib {

struct Returns {
  // A view of an input, of an output, or of a constant.
  struct Result {
    int input = -1;
    int output = -1;
    Tensor constant = {};
    Shape shape = {};
    Strides strides = {};
    std::int64_t offset = 0;  // from the lowest element of the input or output
    bool is_weak = false;
  };
  // One that is not written in place.
  struct Output {
    DType dtype;
    std::optional<Device> device;
    std::int64_t elements;
  };

  void make(std::span<TensorImpl* const> inputs, std::vector<runtime::Allocation> memory,
            detail::Results& made) const;

  Device device = {};
  std::vector<Output> outputs = {};
  std::vector<Result> results = {};
  SmallVector<std::int64_t, 4> lengths = {};
};

}  // namespace sinter::lib
