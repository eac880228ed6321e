// What one trace of a jit function leaves: a graph, and how a call's tensors and results are tied to it.
#pragma once

#include "lib/program.hpp"
#include "lib/returns.hpp"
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

  Device device() const { return returns.device; }
  // The piece's own is for `anywhere`.
  ir::Graph graph_for(StoreAlignment alignment) const;

  std::optional<Piece> piece;
  // The inputs are the call's tensors and then these.
  std::vector<Tensor> captured;
  std::vector<int> written;        // inputs
  std::vector<int> large_written;  // those that StoreAlignment is about
  Returns returns;
};

}  // namespace sinter::lib
