// Reads one factor of a matrix product in the order in which it lies in memory. This is where any layout, any
// dtype and any formula become plain vectors.
#pragma once

#include "ir/lower/span.hpp"
#include "ir/lower/turns.hpp"

namespace sinter::ir {

// A stride of at least this many elements, and an odd number of cache lines: what lies at its multiples then
// falls into different sets of a cache.
inline std::int64_t staggered(std::int64_t elements, DType dtype) {
  const int line = cache_line_bytes / bytes_of(dtype);
  return (ceil_div(elements, line) | 1) * line;
}

// Some of a factor: some of its rows or columns, which are its side, at some of the depth.
struct Patch {
  const Point& matrix;
  Span side;
  Span depth;
};

class Factor {
 public:
  Factor(Workbench& bench, Turns& turns, ValueId value, const Level& side);

  DType dtype() const { return bench_.kernel.dtype(value_); }
  // Whether its vectors run along the depth, rather than along the side.
  bool lies_along_depth() const { return lies_along_depth_; }

  // Gives `take` each vector and its place in the patch, up to the end of the side's last panel. What lies
  // beyond the patch is not read, and has any value. With `prefetches`, it asks for later vectors too.
  using Take = std::function<void(const Index& side, const Index& depth, Expr vector)>;
  void read(const Patch& patch, bool prefetches, const Take& take) const;

  // How many elements of its memory a cache line holds.
  int line_elements() const { return cache_line_bytes / (source_ ? source_->element_bytes : 1); }
  // The place may be beyond the patch.
  void prefetch(const Patch& patch, const Index& side, const Index& depth) const;

 private:
  Workbench& bench_;
  Turns& turns_;
  ValueId value_;
  std::optional<Traffic> source_;
  bool lies_along_depth_;
};

}  // namespace sinter::ir
