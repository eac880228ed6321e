// What one trace of a jit function leaves: a graph, and how a call's tensors and results are tied to it.
#pragma once

#include "lib/program.hpp"
#include "lib/trace.hpp"

#include <sinter/detail/call.hpp>

#include <optional>
#include <vector>

namespace sinter::lib {

// For each input, the memory that it shares with one that is written. Empty if none does.
using Overlaps = std::vector<std::optional<Trace::Overlap>>;

// Where the large inputs that a function writes begin. If each starts a cache line, stores can bypass the
// caches.
enum class StoreAlignment : std::uint8_t { anywhere, cache_lines };

struct TracedFunction {
  // It evaluates neither the call's tensors, which may be placeholders, nor those that the body captures.
  // `captured` are those that an earlier trace found.
  TracedFunction(const detail::Call& call, const std::vector<Tensor>& captured, const Overlaps& overlaps);

  // The piece's own is for `anywhere`.
  ir::Graph graph_for(StoreAlignment alignment) const;

  // Makes the results from the inputs, and from the memory of the outputs that are not written in place.
  void make_results(std::span<TensorImpl* const> inputs, std::vector<runtime::Allocation> memory,
                    detail::Results& results) const;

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
  struct Output {
    DType dtype;
    std::optional<Device> device;
    std::int64_t elements;
  };

  Device device;
  std::optional<Piece> piece;
  // The inputs are the call's tensors and then these.
  std::vector<Tensor> captured;
  std::vector<int> written;        // inputs
  std::vector<int> large_written;  // those that StoreAlignment is about
  std::vector<Output> outputs;
  std::vector<Result> results;
  SmallVector<std::int64_t, 4> lengths;
};

}  // namespace sinter::lib
