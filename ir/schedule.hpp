// A schedule says, as plain data, how a kernel's axes are spread over a device. Any schedule that covers the
// axes gives the same answer, but for the order in which a reduction combines its elements.
#pragma once

#include "ir/index.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace sinter::ir {

struct Kernel;

// The width within which processors shuffle cheaply, and that a GPU thread moves at once.
inline constexpr int window_bytes = 16;
inline constexpr int cache_line_bytes = 64;

// One or more axes laid end to end, and factored from the outside in as
//   grid x serial x cluster x unroll x threads x width,
// where the grid is as large as it takes to cover the extent. The last tile may be partial.
struct Dimension {
  std::vector<int> axes;  // outermost first
  std::int64_t extent = 1;

  std::int64_t serial = 1;  // turns of a loop
  int cluster = 1;          // blocks that reduce together
  int unroll = 1;           // copies of the code
  int threads = 1;
  // Neighbours that one thread takes together: vector lanes in the dimension that has them, else copies of
  // the code whose accesses are made as vectors and transposed.
  int width = 1;
  // For the rows and the columns of a matrix product on a CPU, how many have their sums in registers at once.
  // For its depth, how much is packed at once.
  int panel = 0;

  // Whether the extent is likely to be a batch size. If so the code is the same for any extent, so that all
  // share a binary, rather than leaving out the loops and masks that this one does not need.
  bool may_change = false;

  std::int64_t step() const { return std::int64_t{cluster} * unroll * threads * width; }
  std::int64_t tile() const { return serial * step(); }
  std::int64_t grid() const { return ceil_div(extent, tile()); }
};

// What covers the part of a dimension that its full steps leave.
enum class Tail : std::uint8_t {
  masked,  // the same code, with every access masked
  peeled,  // a second loop, of single masked vectors
  scalar,  // as `peeled`, but a parallel dimension's tail has no vectors
};

// Scans, and scatters that are not atomic, go through their reduced dimensions in order. So only the last of
// those may take more than one point at a time.
struct Schedule {
  // Outermost first. The parallel loops enclose the reduced ones.
  std::vector<Dimension> parallel;
  std::vector<Dimension> reduced;
  // The vector lanes, and neighbouring threads, run along the last reduced dimension or the last parallel
  // one.
  bool lanes_reduce = false;
  Tail tail = Tail::masked;

  // Where a row starts in memory, if rows start at all alignments. The vectors along it then lie at multiples
  // of their width. What that leaves at the two ends goes to as many threads, one element each, or for one
  // thread to masked vectors.
  std::optional<Index> row_start = {};
  // Indices that fit are computed in 32 bits, scalars too.
  bool narrow_indices = false;
  // Each access says how well it is aligned. Without this, more kernels are alike and share a binary.
  bool track_alignment = false;
  // A costly value that a later pass over the row needs again is kept in scratch memory.
  bool keep_rows = false;
  // The loop over the last parallel dimension goes inside the reduced ones, with its states in scratch
  // memory, so that columns are read in memory order. It takes one pass, one thread, and no parallel
  // unrolling.
  bool columns_inside = false;
  // Blocks finish one tile of the last parallel dimension before they start on the next, so that only a strip
  // of a scatter's target is in use at a time.
  bool columns_outside = false;
  // What a block reaches of an array passes through shared memory, where that has the shape of a Run. For a
  // scatter, the target does.
  bool staged = false;
  // A scatter updates its target with atomic operations, so its reduced axes may be in any dimension. Without
  // them, each of its chunks updates a copy of its own.
  bool atomic = false;
  // This many blocks each go through all of a scatter, and update one part of the target.
  int owners = 1;
  // If not zero, a matrix product runs on tensor cores, with so many stages of its factors on their way at
  // once.
  int stages = 0;
  // If not zero, so many further threads only multiply, and the block's own finish one tile while those sum
  // the next.
  int multipliers = 0;
  // Or it is left to the device's library, and the rest of the kernel becomes a further one.
  bool library = false;
  // Stores bypass the caches where their alignment allows.
  bool streaming = false;
  // Vector loads do too, which leaves the caches to a scatter's target.
  bool streaming_loads = false;
  // If not zero, what is loaded this far ahead along `prefetch_axis` is prefetched.
  std::int64_t prefetch_distance = 0;
  int prefetch_axis = 0;

  // Into how many chunks the grid cuts each reduction. With more than one, further kernels join them up.
  std::int64_t chunks() const;
  // How many groups of threads take different rows.
  std::int64_t teams() const;
  std::int64_t blocks() const;
  int lanes() const;
  // If so, the last three dimensions are the rows, the columns and the depth of a matrix product.
  bool has_panels() const { return !reduced.empty() && reduced.back().panel > 0; }
  // The same, for a product that reads its factors as plain matrices.
  bool takes_matrices() const { return stages > 0 || library; }
};

// A dimension of these axes, with every factor 1.
Dimension dimension_of(const Kernel& kernel, std::vector<int> axes);

// Where the rows of the largest access that runs along them start. They run along the kernel's last axis,
// which must be its only reduced one if it has any.
std::optional<Index> row_start_of(const Kernel& kernel);

}  // namespace sinter::ir
