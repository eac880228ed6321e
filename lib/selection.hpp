// Which elements of a tensor some indices pick, and the two nodes that go there: gather and scatter.
#pragma once

#include "ir/graph.hpp"

#include <sinter/tensor.hpp>

#include <vector>

namespace sinter::lib {

struct Selection {
  static constexpr std::int64_t none = -1;

  struct Indexed {
    int axis;        // of the tensor
    Tensor indices;  // integers, of the selection's shape
  };

  ir::IndexRules rules;
  Shape shape = {};
  // For each of its axes, the tensor's axis that it goes along, if any.
  Dims along = {};
  std::vector<Indexed> indexed = {};

  std::string_view name() const { return ir::name_of(rules.operation); }
};

// The selection has elements, so the indexed axes have some too.
Tensor gather(const Tensor& x, const Selection& selection);

// A copy of `base`, with the values combined into the selected elements. They have its dtype, which has 32 or
// 64 bits unless the combiner is `last`, and the selection's shape.
Tensor scatter(const Tensor& base, const Selection& selection, const Tensor& values, ir::Combiner combiner);

}  // namespace sinter::lib
