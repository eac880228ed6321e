// Asks for what a later point will read, as the schedule says. If that depends on indices, they are computed
// twice: a processor's own prefetching cannot follow them.
#pragma once

#include "ir/lower/evaluate.hpp"

namespace sinter::ir {

class Prefetcher {
 public:
  Prefetcher(Workbench& bench, Evaluator& evaluator, std::span<const Pass> passes);

  void ahead_of(const Pass& pass, const Point& point);

 private:
  struct Stream {
    int buffer;
    const Index* index;
    ValueId condition = always;
  };

  std::span<const Pass> choose_passes(std::span<const Pass> passes) const;
  void add_direct(const Stream& stream);
  void add_indirect(const Stream& stream, SmallVector<ValueId, 4> inputs);
  Index in_memory_order(const Stream& stream, const Point& point, const Index& index) const;
  int line_elements(int buffer) const;
  void emit(const Site& site, int shares = 1, int stride = 1);

  Workbench& bench_;
  Evaluator& evaluator_;
  std::vector<Stream> direct_;
  std::vector<Stream> indirect_;
  std::span<const Pass> passes_;  // that share the asking
  Pass addresses_;                // what those need
};

}  // namespace sinter::ir
