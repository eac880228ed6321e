// A matrix product on a CPU. For each block of the depth, a task packs the right factor of its whole tile,
// and then goes down the tile: a few rows of the left factor meet each panel of columns, with the sums in
// registers. After the last block the rest of the kernel runs over those rows, while their totals are in the
// nearest cache.
#include "ir/lower/packing.hpp"
#include "ir/lower/walks.hpp"
#include "ir/product.hpp"

namespace sinter::ir {
namespace {

using Carried = Span::Carried;

// Room for this many rows of totals costs nothing until it is touched, and batches of any size share a
// binary.
constexpr std::int64_t reserved_rows = 1024;

class PanelWalk {
 public:
  PanelWalk(Workbench& bench, Turns& turns, const Product& product)
      : bench_(bench),
        builder_(bench.builder),
        turns_(turns),
        dtype_(bench.kernel.dtype(product.left)),
        rows_(bench, bench.nest.parallel.end()[-2]),
        columns_(bench, bench.nest.parallel.back()),
        depth_(bench, bench.nest.reduced.back()),
        height_(rows_.level().panel),
        width_(columns_.level().panel),
        has_one_block_(depth_.fits(depth_.level().panel)),
        left_(bench, turns, product.left, rows_.level()),
        right_(bench, turns, product.right, columns_),
        totals_stride_(staggered(round_up(columns_.most(), width_), dtype_)) {
    const std::int64_t rows = std::max(rows_.most(), rows_.level().may_change ? reserved_rows : 0);
    totals_ = bench.memory.add_scratch(dtype_, round_up(has_one_block_ ? 1 : rows, height_) * totals_stride_);
  }

  void run(const Point& matrix) {
    const std::int64_t block_length = depth_.level().panel;
    depth_.for_each(block_length, [&](const Index& start) {
      const Block block{
          .depth = depth_.part(start, block_length),
          .continues = has_one_block_ ? builder_.boolean(false) : bench_.indices.nonnegative(start - 1),
          .is_last = has_one_block_ ? builder_.boolean(true) : ~depth_.has(start + block_length)};
      right_.pack({matrix, columns_, block.depth});
      left_.for_each({matrix, rows_, block.depth}, [&](const Index& row) {
        take_rows(matrix, rows_.part(row, height_), block, has_one_block_ ? 0 : row * totals_stride_);
      });
    });
  }

 private:
  struct Block {
    Span depth;
    Expr continues;
    Expr is_last;
  };

  void take_rows(const Point& matrix, const Span& rows, const Block& block, const Index& totals) {
    const Span finished = rows.only_if(block.is_last);
    columns_.for_each(width_, [&](const Index& column) {
      left_.prefetch({matrix, rows, block.depth}, bench_.indices.pool.div(column, width_),
                     ceil_div(columns_.most(), width_));
      prefetch_epilogue(matrix, finished, column);
      add_to_totals(multiply(block.depth, column), totals + column, block.continues);
    });
    finished.for_each(1, [&](const Index& row) {
      Point start = matrix;
      rows.place(start, row);
      finish_row(start, totals + row * totals_stride_);
    });
  }

  // The sums come row after row. The loop is not unrolled: LLVM would group the loads of several steps, and
  // spill sums to make room for them.
  Carried multiply(const Span& depth, const Index& column) {
    const int lanes = right_.lanes();
    const Carried zeros(height_ * width_ / lanes, builder_.splat(builder_.integer(dtype_, 0), lanes));
    return depth.run(1, Span::Steps::all, zeros, [&](const Index& step, Carried sums) {
      std::vector<Expr> vectors;
      for (int lane = 0; lane < width_; lane += lanes) vectors.push_back(right_.vector(column + lane, step));
      auto sum = sums.begin();
      for (int row = 0; row < height_; ++row) {
        const Expr element = left_.element(row, step);
        for (const Expr vector : vectors) {
          *sum = accumulate(Combiner::sum, {*sum}, {element, vector})[0];
          ++sum;
        }
      }
      return sums;
    });
  }

  // Each block's sums start from zero, which keeps rounding errors from piling up along the depth.
  void add_to_totals(const Carried& sums, const Index& corner, Expr continues) {
    const int lanes = right_.lanes();
    auto sum = sums.begin();
    for (int row = 0; row < height_; ++row) {
      for (int lane = 0; lane < width_; lane += lanes, ++sum) {
        const Index position = corner + row * totals_stride_ + lane;
        const Expr total =
            has_one_block_
                ? *sum
                : select(continues, bench_.memory.read(totals_, position, continues, lanes) + *sum, *sum);
        bench_.memory.write(totals_, position, builder_.boolean(true), total);
      }
    }
  }

  // What the rest of the kernel reads and writes arrives while the panels are multiplied.
  void prefetch_epilogue(const Point& matrix, const Span& rows, const Index& column) {
    std::vector<Traffic> streams = traffic_of(bench_.kernel);
    std::erase_if(streams, [&](const Traffic& access) {
      return access.is_indirect || (access.is_store && bench_.schedule.streaming) ||
             (access.axes & bit(rows.level().axes.back())) == 0 ||
             std::abs(access.stride(columns_.level().axes.back())) != 1;
    });
    if (streams.empty()) return;
    rows.for_each(1, [&](const Index& row) {
      for (const Traffic& access : streams) {
        for (int lane = 0; lane < width_; lane += cache_line_bytes / access.element_bytes) {
          Point point = matrix;
          rows.place(point, row);
          columns_.place(point, column + lane);
          bench_.memory.prefetch(access.buffer, Frame(bench_, point).at(*access.index));
        }
      }
    });
  }

  void finish_row(const Point& start, const Index& totals) {
    const int lanes = bench_.schedule.lanes();
    const auto finish = [&](const Index& column, std::int64_t step) {
      Point point = start;
      columns_.place_masked(point, column + bench_.indices.lane(), step);
      const Expr exists = Frame(bench_, point).inside(~Variables{0});
      turns_.finish(turns_.passes.front(), {point},
                    {{Combiner::sum, {bench_.memory.read(totals_, totals + column, exists, lanes)}}});
      turns_.take(turns_.passes.back(), {point}, {});
    };
    const auto masked = [&](const Index& column) { finish(column, lanes); };
    if (bench_.schedule.tail == Tail::masked) return columns_.for_each(lanes, masked);
    columns_.for_each(lanes, [&](const Index& column) { finish(column, 1); }, Span::Steps::full);
    columns_.for_each(lanes, masked, Span::Steps::rest);
  }

  Workbench& bench_;
  LoopBuilder& builder_;
  Turns& turns_;
  DType dtype_;
  Span rows_, columns_, depth_;
  int height_, width_;  // of the sums in registers
  bool has_one_block_;
  RowPanel left_;
  ColumnPanels right_;
  std::int64_t totals_stride_;
  int totals_;
};

}  // namespace

void multiply_panels(Workbench& bench, Turns& turns) {
  const std::span<const Level> parallel = bench.nest.parallel;
  const std::optional<Product> product =
      product_over(bench.kernel, parallel.end()[-2].axes, parallel.back().axes);
  if (!product) internal_error("a kernel with panels is no product");
  PanelWalk walk(bench, turns, *product);
  bench.nest.for_each(parallel.first(parallel.size() - 2), {bench.nest.origin()},
                      [&](const Nest::Points& matrices) { walk.run(matrices.front()); });
}

}  // namespace sinter::ir
