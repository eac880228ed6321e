// Kernels whose points can run in any order: maps, transposes, stencils, and scatters by atomic operations.
#include "backends/cuda/heuristics/draft.hpp"
#include "ir/collisions.hpp"

#include <algorithm>
#include <utility>

namespace sinter::cuda::heuristics {
namespace {

// The shorter side of a transpose is taken whole up to this length.
constexpr std::int64_t max_staged_side = 128;
// A sector that two blocks share is slow to write, so misaligned stores come in stretches of this length. A
// transpose of 65729 x 1021 in bfloat16 took 123 us so, and 160 us with a quarter of it.
constexpr std::int64_t long_stretch_bytes = 512;
constexpr int line_bytes = 128;  // of L2

// Only a float32 addition has an atomic form for vectors. For the others, neighbours in a row of the target
// go to neighbouring threads.
bool updates_rows_by_element(const Draft& draft) {
  if (!draft.schedule.atomic) return false;
  const ir::Store& store = draft.kernel.stores.front();
  return store.index.coefficient(draft.parallel.back()) == 1 &&
         (store.update != ir::Combiner::sum || draft.kernel.buffers[store.buffer].dtype != DType::float32);
}

void all_as_one(Draft& draft) {
  Dimension all = dimension_of(draft.kernel, draft.parallel);
  all.width = draft.vector_width(draft.parallel, true);
  // Operands that repeat at odd distances are read lane by lane, and fewer lanes reach fewer cache lines.
  const auto is_gathered = [&](const Traffic& access) {
    return !draft.is_large(access) && access.stride(all.axes.back()) == 1 && access.bytes > 256 &&
           draft.extent(all.axes.back()) % all.width != 0;
  };
  if (std::ranges::count_if(draft.traffic, is_gathered) > 1) all.width = std::min(all.width, 4);
  if (updates_rows_by_element(draft)) all.width = 1;
  all.threads = block_threads;
  // One full vector for each thread is enough: a rope took 92 us so, and 95 us with two.
  const bool is_full = all.width * draft.element_bytes >= access_bytes && !draft.schedule.atomic;
  if (!is_full && all.extent >= 4 * threads_to_fill * all.width)
    all.unroll = draft.unroll_for(all.width, 32, 8);
  if (all.extent % all.width != 0) draft.schedule.tail = ir::Tail::peeled;
  draft.schedule.parallel = {all};
}

// How much of each row to take, so that a strip of the target stays in L2. Nothing if all of it does, if too
// little would, or if rows would share many of their lines with the next strip.
std::optional<int> strip_bytes(std::int64_t rows, std::int64_t row_bytes) {
  if (rows * row_bytes <= streamed_bytes || rows * line_bytes > 2 * streamed_bytes) return std::nullopt;
  if (row_bytes % line_bytes != 0 && row_bytes < 8 * line_bytes) return std::nullopt;
  if (rows * 2 * line_bytes <= streamed_bytes * 3 / 4) return 2 * line_bytes;
  return row_bytes > line_bytes ? std::optional(line_bytes) : std::nullopt;
}

// An update that misses L2 moves three times its bytes. On an H200, adding 2^18 rows of 1024 to 50,257 took
// 0.62 ms by strips, and 0.96 ms row by row.
bool by_strips(Draft& draft) {
  const ir::Kernel& kernel = draft.kernel;
  const ir::Store& store = kernel.stores.front();
  const int inner = draft.parallel.back(), bytes = ir::bytes_of(kernel.buffers[store.buffer].dtype);
  const auto is_in_rows = [&](const Traffic& access) {
    return access.stride(inner) == 1 || (!access.is_store && (access.axes & ir::bit(inner)) == 0);
  };
  if (draft.parallel.size() < 2 || !std::ranges::all_of(draft.traffic, is_in_rows)) return false;

  Dimension rows = dimension_of(kernel, {draft.parallel.begin(), draft.parallel.end() - 1}),
            columns = dimension_of(kernel, {inner});
  if (!updates_rows_by_element(draft))
    columns.width = std::min(draft.vector_width({inner}), access_bytes / bytes);
  const std::int64_t target_rows = reachable_elements(kernel) / columns.extent;
  const std::optional<int> strip = strip_bytes(target_rows, columns.extent * bytes);
  // Atomic operations on single words are slower than memory anyway.
  if (!strip || rows.extent < target_rows || columns.width * bytes < 8) return false;

  columns.threads = *strip / bytes / columns.width;
  rows.threads = block_threads / columns.threads;
  rows.unroll = draft.unroll_for(columns.width, 32, 8);
  draft.schedule.parallel = {rows, columns};
  draft.schedule.columns_outside = true;
  return true;
}

// Each thread transposes a small square in its registers, so that both sides are accessed in whole sectors.
void by_squares(Draft& draft, int across) {
  Dimension rows = dimension_of(draft.kernel, {across}),
            columns = dimension_of(draft.kernel, {draft.parallel.back()});
  columns.width = std::min(draft.vector_width(columns.axes), 8);
  rows.width = std::min(draft.vector_width(rows.axes), draft.work > 32 ? 4 : 8);
  columns.threads = 16;  // a + b.T of 8192 x 8192 took 279 us so, and 290 us with 8
  rows.threads = std::min<int>(block_threads / columns.threads,
                               power_of_two_at_least(ceil_div(rows.extent, rows.width), block_threads));
  rows.threads = std::max(rows.threads, ir::warp_size / columns.threads);
  if (rows.width * columns.width < 4) columns.unroll = 4;
  draft.schedule.parallel = draft.innermost(rows, columns);
  if (draft.element_bytes != 4 || columns.width != 4 || draft.work > 32 ||
      std::min(rows.extent, columns.extent) < 2048)
    return;
  // Read through shared memory, the other side comes in whole cache lines: that sum then took 273 us.
  ir::Schedule staged = draft.schedule;
  rows.unroll = std::exchange(rows.width, 1);
  staged.parallel = draft.innermost(rows, columns);
  draft.stage(std::move(staged));
}

// Pixels and planes. Threads run along the planes, and the interleaved side passes through shared memory.
bool by_staging(Draft& draft, int across) {
  Dimension channels = dimension_of(draft.kernel, {across}),
            pixels = dimension_of(draft.kernel, {draft.parallel.back()});
  if (channels.extent > pixels.extent) std::swap(channels, pixels);
  const bool has_squares =
      channels.extent >= 16 && draft.vector_width(channels.axes) * draft.element_bytes == access_bytes;
  // A block takes no more than one matrix of a batch.
  const bool fills_block = channels.extent * pixels.extent >= block_threads;
  if (channels.extent > max_staged_side || has_squares || !fills_block || !draft.is_tailored()) return false;

  const int elements =
      std::min<int>(static_cast<int>(max_thread_work / draft.work), 64 / std::max(draft.element_bytes, 2));
  pixels.width = draft.vector_width(pixels.axes);
  while (pixels.width > 1 && pixels.width * ceil_div(channels.extent, 8) > elements) pixels.width /= 2;
  channels.threads =
      power_of_two_at_least(ceil_div(channels.extent * pixels.width, std::max(elements, 1)), 8);
  channels.unroll = static_cast<int>(ceil_div(channels.extent, channels.threads));
  pixels.threads = block_threads / channels.threads;
  if (draft.vector_width(pixels.axes) * draft.element_bytes < access_bytes) {
    const std::int64_t fitting =
        max_shared_bytes * 5 / 6 / (channels.extent * pixels.width * draft.element_bytes);
    const auto wanted = std::min({fitting, long_stretch_bytes / (pixels.width * draft.element_bytes),
                                  std::int64_t{4} * block_threads / channels.threads});
    pixels.threads = std::max<int>(pixels.threads, static_cast<int>(wanted / ir::warp_size * ir::warp_size));
  }
  pixels.unroll = std::max(elements / 2 / (channels.unroll * pixels.width), 1);
  ir::Schedule staged = draft.schedule;
  staged.parallel = draft.innermost(channels, pixels);
  staged.parallel.front().may_change = staged.parallel.size() > 2;
  return draft.work * channels.unroll * pixels.width <= 2 * max_thread_work && draft.stage(std::move(staged));
}

// Without vectors on one side, a square in registers is too small, so a block turns one in shared memory.
bool by_staged_squares(Draft& draft, int across) {
  Dimension rows = dimension_of(draft.kernel, {across}),
            columns = dimension_of(draft.kernel, {draft.parallel.back()});
  if (std::min(draft.vector_width(rows.axes), draft.vector_width(columns.axes)) * draft.element_bytes >= 8 ||
      std::min(rows.extent, columns.extent) < 32 || draft.work * 16 > max_thread_work || !draft.is_tailored())
    return false;
  columns.threads = power_of_two_at_least(
      std::min(long_stretch_bytes / draft.element_bytes, columns.extent / 2), block_threads);
  columns.threads = std::max(columns.threads, ir::warp_size);
  rows.threads = std::clamp(8 / draft.element_bytes, std::max(block_threads / columns.threads, 1),
                            std::max(block_threads / columns.threads, 4));
  rows.unroll = 16;
  ir::Schedule staged = draft.schedule;
  staged.parallel = draft.innermost(rows, columns);
  return draft.stage(std::move(staged));
}

// The outermost axis along which a large array is read at neighbouring positions.
std::optional<int> stencil_axis(const Draft& draft) {
  for (const int axis : std::span(draft.parallel).first(draft.parallel.size() - 1))
    for (const Traffic& a : draft.traffic)
      for (const Traffic& b : draft.traffic)
        if (draft.is_large(a) && a.buffer == b.buffer && a.stride(axis) != 0 &&
            (*a.index + a.stride(axis) == *b.index || *a.index + 2 * a.stride(axis) == *b.index))
          return axis;
  return std::nullopt;
}

// A thread takes several steps along that axis, and finds in L1 what they have in common.
bool by_marching(Draft& draft) {
  const auto axis = stencil_axis(draft);
  if (!axis || !draft.is_tailored()) return false;
  Dimension steps = dimension_of(draft.kernel, {*axis});
  Dimension plane =
      dimension_of(draft.kernel, {std::ranges::find(draft.parallel, *axis) + 1, draft.parallel.end()});
  // Padding gives each lane a condition of its own, and so a load.
  const bool is_padded = std::ranges::any_of(draft.kernel.values, [&](const ir::Value& value) {
    return value.kind == ir::ValueKind::nonnegative && (value.axes & ir::bit(plane.axes.back())) != 0;
  });
  plane.width = is_padded && draft.element_bytes >= 4 ? 1 : draft.vector_width(plane.axes);
  plane.threads = power_of_two_at_least(ceil_div(plane.extent, plane.width), block_threads);
  while (plane.threads > 64 && round_up(plane.extent, plane.step()) > plane.extent * 9 / 8)
    plane.threads /= 2;
  steps.unroll = draft.unroll_for(plane.width, 32, 8);
  steps.threads = block_threads / plane.threads;
  if (plane.threads < ir::warp_size || steps.unroll == 1 || steps.extent < 2 * steps.step()) return false;
  draft.schedule.parallel = draft.innermost(steps, plane);
  return true;
}

}  // namespace

void schedule_pointwise(Draft& draft) {
  const int inner = draft.parallel.back();
  const auto across =
      draft.schedule.atomic ? std::nullopt : transposed_axis(draft.kernel, draft.traffic, inner);
  if (across && by_staging(draft, *across)) return;
  if (across && std::min(draft.extent(*across), draft.extent(inner)) >= 16) {
    if (!by_staged_squares(draft, *across)) by_squares(draft, *across);
  } else if (!(draft.schedule.atomic ? by_strips(draft) : by_marching(draft))) {
    all_as_one(draft);
  }
  draft.schedule.parallel.front().may_change = true;
}

}  // namespace sinter::cuda::heuristics
