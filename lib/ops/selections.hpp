// The three ways to say which elements are meant, each checked as NumPy would.
#pragma once

#include "lib/selection.hpp"

#include <sinter/indexing.hpp>

namespace sinter::lib {

Selection select_by_list(ir::IndexRules rules, const Tensor& x, const IndexList& indices);
Selection select_on_axis(ir::IndexRules rules, const Tensor& x, const Tensor& indices, std::int64_t axis);
// With `may_grow`, the indices may be longer than `x` on another axis where `x` has extent 1.
Selection select_along_axis(ir::IndexRules rules, const Tensor& x, const Tensor& indices, std::int64_t axis,
                            bool may_grow);

}  // namespace sinter::lib
