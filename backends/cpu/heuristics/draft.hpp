// A schedule in the making, and the rules that every kind of kernel shares. Measurements in this folder are
// from two cores of a Zen 3, with AVX2.
#pragma once

#include "backends/cpu/heuristics.hpp"
#include "ir/kernel.hpp"
#include "ir/product.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace sinter::cpu::heuristics {

using ir::cache_line_bytes;
using ir::Dimension;
using ir::Role;
using ir::Traffic;

// A short axis is unrolled whole, as long as that makes no more than this much code.
inline constexpr std::int64_t max_packed_work = 1024;
inline constexpr std::int64_t max_kept_elements = 1 << 18;

inline constexpr std::int64_t prefetched_elements = 1024;
// The same for indexed elements. Adding 2^23 to random places of as many took 29 ms so, and 124 ms with none.
inline constexpr std::int64_t indexed_ahead = 512;
inline constexpr std::int64_t max_prefetched_row = 1 << 14;

// A scan in chunks reads its row twice, so it makes do with fewer rows than a reduction.
inline constexpr std::int64_t scanned_rows_to_fill = 8;
// Threads that split a row between them take no less of it than this.
inline constexpr std::int64_t min_strip = 64;
// The longest run that one state in scratch memory takes.
inline constexpr std::int64_t max_swept_rows = 1024;

// A reduction down columns this short may keep its states in registers.
inline constexpr std::int64_t max_short_column = 32;

// The order in which a schedule writes its results.
enum class Stores : std::uint8_t { scattered, by_lines, in_order };

struct Draft {
  // With a dimension for each axis, and every factor 1.
  Draft(const ir::Kernel& kernel, VectorUnit unit, int threads);

  std::int64_t task_points() const;
  bool packable(const Dimension& dimension) const;
  // Whether what the rows read is small beside their work, since each element serves many of them.
  bool reuses_loads() const;
  bool has(ir::Combiner combiner) const;
  bool is_indexed_whole(const Dimension& row) const;
  // Whether an access would be gathered along one dimension, but is contiguous along the other.
  bool worth_packing(const Dimension& packed, const Dimension& with_lanes) const;
  double cost_of_lanes(const Dimension& along, const Dimension& other, bool reduces) const;
  bool lanes_go_along_rows() const;

  // Lays the two inner parallel dimensions end to end, if one is short and that suits every access.
  bool flatten();
  void widen(Dimension& dimension) const;
  // Cuts long rows into chunks of about this many points, and says how many a task got.
  std::int64_t cut_rows(std::int64_t chunk);
  void prefetch(int axis, std::int64_t distance);

  const ir::Kernel& kernel;
  VectorUnit unit;
  int threads;  // only for choices that cannot change a result
  std::vector<Traffic> traffic;
  std::int64_t work;
  int lanes;  // in one register
  Stores stores = Stores::scattered;
  ir::Schedule schedule;

 private:
  int cost_of_access(const Traffic& access, const Dimension& along, const Dimension& other) const;
};

// Gives a task this many points, from the innermost dimension out, in equal shares.
void fill(std::span<Dimension> dimensions, std::int64_t points);

// Each of these has a file.
void schedule_pointwise(Draft& draft);
void schedule_rows(Draft& draft);
bool reads_wide_columns(const Draft& draft);
void schedule_columns(Draft& draft);
void schedule_product(Draft& draft, const ir::ProductAxes& axes);
void schedule_crossing(Draft& draft);
void schedule_scatter(Draft& draft);
void choose_streaming(Draft& draft);

}  // namespace sinter::cpu::heuristics
