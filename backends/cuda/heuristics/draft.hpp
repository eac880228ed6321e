// A schedule in the making, and the rules that every kind of kernel shares. Measurements in this folder are
// from an H100.
#pragma once

#include "backends/cuda/limits.hpp"
#include "ir/kernel.hpp"
#include "ir/schedule.hpp"

#include <vector>

namespace sinter::cuda::heuristics {

using ir::Dimension;
using ir::Role;
using ir::Traffic;

inline constexpr int access_bytes = 16;
inline constexpr int block_threads = 256;
inline constexpr int max_cluster = 8;
inline constexpr std::int64_t max_shared_bytes = limits(0).shared_bytes;  // on any architecture
inline constexpr std::int64_t multiprocessors = 132;
// Enough to give each of those a full load.
inline constexpr std::int64_t blocks_to_fill = 8 * multiprocessors;
inline constexpr std::int64_t threads_to_fill = 1 << 17;
// A thread can hold this much of a row in registers.
inline constexpr int held_elements = 64;
// An array this large would push all else out of L2.
inline constexpr std::int64_t streamed_bytes = 32 << 20;
// Unrolling stops at this much code for a thread.
inline constexpr std::int64_t max_thread_work = 1024;
// Below this a second launch costs more than the idle multiprocessors do.
inline constexpr std::int64_t min_split_points = 1 << 18;
// Below this a launch takes longer than the kernel, so code that many sizes share is worth more than speed.
inline constexpr std::int64_t min_tailored_points = 1 << 20;

int power_of_two_at_least(std::int64_t count, int limit);

// Cuts a thread's share into turns of about the usual size, with little left over in the last.
int even_unroll(std::int64_t share, int usual, int most);

struct Draft {
  Draft(const ir::Kernel& kernel, int architecture);

  std::int64_t extent(int axis) const { return kernel.axes[axis].extent; }
  bool is_large(const Traffic& access) const { return access.bytes >= traffic.front().bytes / 8; }
  bool is_tailored() const { return kernel.points() >= min_tailored_points; }
  // Whether every large access steps through all these axes as through one.
  bool is_dense(const std::vector<int>& axes) const;

  // How many elements a thread should take at once along these axes: as many as the best aligned of the large
  // accesses can move in one piece.
  int vector_width(const std::vector<int>& axes, bool may_be_ragged = false) const;
  // How many such vectors it takes to have this many bytes on their way, as far as the code allows.
  int unroll_for(int width, int bytes, int limit) const;
  // What a thread may have to pass to the others, for each of its lanes. A scan may recur in every pass.
  std::int64_t state_bytes() const;

  // These parallel dimensions, inside one of all other axes.
  std::vector<Dimension> innermost(const Dimension& outer, const Dimension& inner) const;

  // Takes a staged form of the schedule, unless no large access would be staged or the tiles would not fit.
  bool stage(ir::Schedule staged);
  std::int64_t resident_blocks() const;
  // Loops over what is left of the reduction, in chunks if there are too few blocks otherwise.
  void cover(Dimension reduction);

  const ir::Kernel& kernel;
  bool has_clusters;
  std::vector<Traffic> traffic;
  std::int64_t work;
  int element_bytes;  // of the largest load
  std::vector<int> parallel;
  std::vector<int> reduced;
  ir::Schedule schedule;
};

// Each of these has a file.
void schedule_pointwise(Draft& draft);
void schedule_rows(Draft& draft);
void schedule_columns(Draft& draft);

}  // namespace sinter::cuda::heuristics
