#include "ir/lower/packing.hpp"

#include <bit>
#include <numeric>

namespace sinter::ir {
namespace {

int block_length(const Workbench& bench) { return bench.nest.reduced.back().panel; }

// Between runs of this length, each written in whole vectors.
std::int64_t run_stride(const Workbench& bench, std::int64_t length, DType dtype) {
  return staggered(round_up(length, bench.schedule.lanes()), dtype);
}

Expr load(Workbench& bench, int buffer, const Index& index, int lanes) {
  return bench.memory.read(buffer, index, bench.builder.boolean(true), lanes);
}

void store(Workbench& bench, int buffer, const Index& index, Expr value) {
  bench.memory.write(buffer, index, bench.builder.boolean(true), value);
}

}  // namespace

RowPanel::RowPanel(Workbench& bench, Turns& turns, ValueId factor, const Level& rows)
    : bench_(bench), factor_(bench, turns, factor, rows), height_(rows.panel) {
  const DType dtype = factor_.dtype();
  if (factor_.lies_along_depth()) {
    copied_rows_ = height_;
    row_stride_ = run_stride(bench, block_length(bench), dtype);
    step_stride_ = 1;
    buffer_ = bench.memory.add_scratch(dtype, height_ * row_stride_);
    return;
  }
  copied_rows_ = std::lcm(height_, std::max(bench.schedule.lanes(), 2 * cache_line_bytes / bytes_of(dtype)));
  row_stride_ = 1;
  step_stride_ = static_cast<int>(std::bit_ceil<unsigned>(height_));
  buffer_ = bench.memory.add_scratch(dtype, std::int64_t{block_length(bench)} * step_stride_);
  copy_ = bench.memory.add_scratch(
      dtype, block_length(bench) * run_stride(bench, copied_rows_, dtype) + step_stride_);
}

void RowPanel::for_each(const Patch& patch, const std::function<void(const Index&)>& body) {
  const std::int64_t stride = run_stride(bench_, copied_rows_, factor_.dtype());
  patch.side.for_each(copied_rows_, [&](const Index& first) {
    const Patch part{patch.matrix, patch.side.part(first, copied_rows_), patch.depth};
    if (factor_.lies_along_depth()) {
      factor_.read(part, false, [&](const Index& row, const Index& step, Expr vector) {
        store(bench_, buffer_, row * row_stride_ + step, vector);
      });
      return body(first);
    }
    factor_.read(part, false, [&](const Index& row, const Index& step, Expr vector) {
      store(bench_, copy_, step * stride + row, vector);
    });
    part.side.for_each(height_, [&](const Index& row) {
      patch.depth.for_each(1, [&](const Index& step) {
        store(bench_, buffer_, step * step_stride_, load(bench_, copy_, step * stride + row, step_stride_));
      });
      body(first + row);
    });
  });
}

Expr RowPanel::element(int row, const Index& step) const {
  return load(bench_, buffer_, step * step_stride_ + row * row_stride_, 1);
}

void RowPanel::prefetch(const Patch& panel, const Index& share, std::int64_t shares) const {
  const int line = factor_.line_elements();
  const int step_stride = factor_.lies_along_depth() ? line : 1, row_stride = line / step_stride;
  const std::int64_t steps = round_up(ceil_div(panel.depth.most(), shares), step_stride);
  panel.depth.part(share * steps, steps).for_each(step_stride, [&](const Index& step) {
    for (int row = 0; row < height_; row += row_stride)
      factor_.prefetch(panel, copied_rows_ + row, share * steps + step);
  });
}

ColumnPanels::ColumnPanels(Workbench& bench, Turns& turns, ValueId factor, const Span& columns)
    : bench_(bench),
      factor_(bench, turns, factor, columns.level()),
      width_(columns.level().panel),
      panel_stride_(staggered(round_up(block_length(bench), window_bytes) * width_, factor_.dtype())) {
  const DType dtype = factor_.dtype();
  const std::int64_t padded = round_up(round_up(columns.most(), width_), bench.schedule.lanes());
  buffer_ = bench.memory.add_scratch(dtype, ceil_div(padded, width_) * panel_stride_);
  if (factor_.lies_along_depth())
    copy_ = bench.memory.add_scratch(dtype, width_ * run_stride(bench, block_length(bench), dtype));
}

Index ColumnPanels::position(const Index& column, const Index& step) const {
  IndexPool& pool = bench_.indices.pool;
  return pool.div(column, width_) * panel_stride_ + step * width_ + pool.mod(column, width_);
}

Expr ColumnPanels::vector(const Index& column, const Index& step) const {
  return load(bench_, buffer_, position(column, step), lanes());
}

void ColumnPanels::pack(const Patch& patch) {
  if (!factor_.lies_along_depth()) {
    const int loaded = bench_.schedule.lanes(), stored = std::min(loaded, lanes());
    return factor_.read(patch, true, [&](const Index& column, const Index& step, Expr vector) {
      for (int lane = 0; lane < loaded; lane += stored)
        store(bench_, buffer_, position(column + lane, step), bench_.builder.lanes_of(vector, lane, stored));
    });
  }
  const std::int64_t stride = run_stride(bench_, block_length(bench_), factor_.dtype());
  patch.side.for_each(width_, [&](const Index& first) {
    factor_.read({patch.matrix, patch.side.part(first, width_), patch.depth}, true,
                 [&](const Index& column, const Index& step, Expr vector) {
                   store(bench_, copy_, column * stride + step, vector);
                 });
    transpose_copy(first, patch.depth);
  });
}

void ColumnPanels::transpose_copy(const Index& column, const Span& depth) {
  const std::int64_t stride = run_stride(bench_, block_length(bench_), factor_.dtype());
  const int square = std::min({lanes(), bench_.schedule.lanes(), window_bytes / bytes_of(factor_.dtype())});
  depth.for_each(square, [&](const Index& step) {
    for (int first = 0; first < width_; first += lanes()) {
      std::vector<Expr> rows;
      for (int row = 0; row < square; ++row) {
        std::vector<Expr> squares;
        for (int run = first + row; run < first + lanes(); run += square)
          squares.push_back(load(bench_, copy_, step + run * stride, square));
        rows.push_back(bench_.builder.concat(std::move(squares)));
      }
      for (int k = 0; const Expr vector : bench_.builder.transposed(std::move(rows)))
        store(bench_, buffer_, position(column + first, step + k++), vector);
    }
  });
}

}  // namespace sinter::ir
