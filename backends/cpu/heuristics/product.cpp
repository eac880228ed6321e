// Matrix products: the panels whose sums stay in registers, and the tile of a task.
#include "backends/cpu/heuristics/draft.hpp"
#include "backends/cpu/limits.hpp"

#include <array>
#include <numeric>

namespace sinter::cpu::heuristics {
namespace {

// A row panel of this depth stays in the first cache, and a tile's column panels in half of the second.
constexpr std::int64_t block_depth = 256;
constexpr std::int64_t column_panels_bytes = 256 << 10;
// One block needs no totals beyond a panel's, so it may be longer.
constexpr std::int64_t max_sole_block = 384;
constexpr std::int64_t max_tile_columns = 512;
constexpr std::int64_t max_tile_rows = 1024;
// Of vectors: some 10 us.
constexpr std::int64_t min_task_products = 1 << 16;
// The depth is cut into chunks where the result has too few squares of this side to share out.
constexpr std::int64_t square_side = 128;
constexpr std::int64_t min_chunk = 2048;

struct PanelShape {
  int rows;
  int vectors;
};

// Best first, for each number of registers.
constexpr std::array<PanelShape, 10> panel_shapes{
    {{6, 4}, {8, 3}, {12, 2}, {4, 4}, {8, 2}, {6, 2}, {4, 3}, {12, 1}, {4, 2}, {8, 1}}};

class ProductDraft {
 public:
  ProductDraft(Draft& draft, const ir::ProductAxes& axes)
      : draft_(draft),
        dtype_(draft.kernel.dtype(axes.sum)),
        lanes_(std::min(draft.unit.bytes / ir::bytes_of(dtype_), 16)),
        rows_(dimension_of(draft.kernel, axes.rows)),
        columns_(dimension_of(draft.kernel, axes.columns)),
        depth_(dimension_of(draft.kernel, draft.kernel.list(Role::reduced))),
        matrices_(draft.kernel.points(Role::parallel) / (rows_.extent * columns_.extent)) {
    for (const int axis : axes.batch) batch_.push_back(dimension_of(draft.kernel, {axis}));
    (batch_.empty() ? rows_ : batch_.front()).may_change = true;
  }

  void run() && {
    choose_panels();
    choose_lanes();
    cut_depth();
    cut_into_tiles();
    draft_.schedule.parallel = std::move(batch_);
    draft_.schedule.parallel.insert(draft_.schedule.parallel.end(), {rows_, columns_});
    draft_.schedule.reduced = {depth_};
    draft_.stores = Stores::by_lines;
  }

 private:
  // Beside the sums and a step's vectors, an element of a row; and a product, unless it is added as it is
  // made.
  bool fits_registers(PanelShape shape) const {
    const int spare = ir::is_float(dtype_) && draft_.unit.bytes > 16 ? 1 : 2;
    return (shape.rows + 1) * shape.vectors + spare <= draft_.unit.registers;
  }

  // A core makes as many loads as multiplications in a cycle, and needs some nine sums to keep those going.
  double cost_of(PanelShape shape) const {
    const int step = std::max({shape.rows * shape.vectors, shape.rows + shape.vectors + 2, 9});
    // A long batch may change, and should not change the code.
    const bool rows_are_many = rows_.may_change && rows_.extent > 32;
    const std::int64_t rows = rows_are_many ? rows_.extent : round_up(rows_.extent, shape.rows);
    const std::int64_t across = ceil_div(columns_.extent, shape.vectors * lanes_);
    // Each vector comes from the second cache, and a smaller panel needs more of them.
    return static_cast<double>(rows * across) * (step + 0.25 * shape.vectors) / shape.rows;
  }

  void choose_panels() {
    PanelShape best = panel_shapes.back();
    for (const PanelShape shape : panel_shapes)
      if (fits_registers(shape) && cost_of(shape) < 0.99 * cost_of(best)) best = shape;
    rows_.panel = best.rows;
    columns_.panel = best.vectors * lanes_;
  }

  // They serve packing and the pointwise work. Where that treats the columns as several axes, a vector must
  // stay within the last.
  void choose_lanes() {
    draft_.widen(columns_);
    const std::int64_t inner = draft_.kernel.axes[columns_.axes.back()].extent;
    if (columns_.axes.size() > 1 && inner % draft_.lanes == 0)
      columns_.width = static_cast<int>(std::gcd(inner, columns_.width));
  }

  // These cuts decide the order of the sums, so they do not depend on the number of threads.
  void cut_depth() {
    const std::int64_t squares =
        matrices_ * ceil_div(rows_.extent, square_side) * ceil_div(columns_.extent, square_side);
    const std::int64_t chunks =
        std::max<std::int64_t>(std::min(machine().rows_to_fill / squares, depth_.extent / min_chunk), 1);
    const std::int64_t chunk = ceil_div(depth_.extent, chunks);
    const std::int64_t blocks = ceil_div(chunk, block_depth);
    depth_.panel =
        static_cast<int>(chunk <= max_sole_block ? chunk : round_up(ceil_div(chunk, blocks), limits.lanes));
    depth_.serial = round_up(chunk, depth_.panel);
  }

  // Each tile packs both its factors, so tiles are as few and as square as keeps every thread busy.
  void cut_into_tiles() {
    const std::int64_t grain = std::lcm(columns_.panel, columns_.width);
    const std::int64_t most_columns =
        std::min(column_panels_bytes / (depth_.panel * ir::bytes_of(dtype_)), max_tile_columns);
    std::int64_t down = ceil_div(rows_.extent, max_tile_rows),
                 across = ceil_div(columns_.extent, most_columns);
    const std::int64_t products = rows_.extent * ceil_div(columns_.extent, lanes_) * depth_.serial;
    const auto share_out = [&] {
      rows_.serial = round_up(ceil_div(rows_.extent, down), rows_.panel);
      columns_.serial = round_up(ceil_div(columns_.extent, across), grain) / columns_.width;
      const std::int64_t tasks = matrices_ * depth_.grid() * rows_.grid() * columns_.grid();
      return tasks % draft_.threads == 0 || tasks >= 8 * draft_.threads;
    };
    while (!share_out() && products / (down * across) >= 2 * min_task_products) {
      const bool can_cut_rows = rows_.serial > rows_.panel, can_cut_columns = columns_.tile() > grain;
      if (!can_cut_rows && !can_cut_columns) break;
      ++(can_cut_rows && (!can_cut_columns || rows_.tile() >= columns_.tile()) ? down : across);
    }
    fill(batch_, min_task_products / products);
  }

  Draft& draft_;
  DType dtype_;
  int lanes_;  // of the sums in one register
  std::vector<Dimension> batch_;
  Dimension rows_, columns_, depth_;
  std::int64_t matrices_;
};

}  // namespace

void schedule_product(Draft& draft, const ir::ProductAxes& axes) { ProductDraft(draft, axes).run(); }

}  // namespace sinter::cpu::heuristics
