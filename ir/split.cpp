#include "ir/split.hpp"

#include "ir/loop_order.hpp"

#include <fmt/format.h>

namespace sinter::ir {
namespace {

class Splitter {
 public:
  Splitter(const Kernel& kernel, const Schedule& schedule, StageBuffers& buffers)
      : kernel_(kernel),
        schedule_(schedule),
        buffers_(buffers),
        chunks_(schedule.chunks()),
        rows_(kernel.list(Role::parallel)),
        chunked_(within_chunks()),
        to_chunked_(kernel, chunked_) {}

  std::vector<Stage> run() && {
    Kernel combining = across_chunks();
    std::vector<Index> rows_only = kernel_.coordinates();
    std::fill(rows_only.begin() + std::ssize(rows_), rows_only.end(), 0);
    KernelCopier to_combining(kernel_, combining, std::move(rows_only));

    for (ValueId id = 0; id < std::ssize(kernel_.values); ++id) {
      const Value& value = kernel_.values[id];
      if (value.kind == ValueKind::scan) to_chunked_.replace(id, continued_scan(id));
      if (value.kind != ValueKind::reduce) continue;
      const Table partials =
          store(chunked_, chunked_.combine(value.kind, value.combiner, to_chunked_.copy_operands(id)));
      to_combining.replace(id, combining.combine(value.kind, value.combiner, load(combining, partials)));
    }
    for (const Store& store : kernel_.stores) {
      const bool in_chunk = kernel_.along_row(store);
      (in_chunk ? chunked_ : combining).stores.push_back((in_chunk ? to_chunked_ : to_combining).copy(store));
    }
    stages_.push_back({std::move(chunked_), schedule_});
    if (!combining.stores.empty()) stages_.push_back({order_loops(combining), {}, "combine", why("reduced")});
    return std::move(stages_);
  }

 private:
  // A state for each chunk of each row: one buffer for each part.
  using Table = std::vector<Buffer>;

  // The original's schedule fits this one.
  Kernel within_chunks() const { return kernel_over(kernel_.axes, {chunks_, Role::chunk}); }
  Kernel across_chunks() const {
    return kernel_over({kernel_.axes.begin(), kernel_.axes.begin() + std::ssize(rows_)},
                       {chunks_, Role::reduced});
  }

  Index slot(const Index& chunk) const {
    const Index row = kernel_.position(rows_);
    return schedule_.lanes_reduce ? row * chunks_ + chunk : chunk * kernel_.points(Role::parallel) + row;
  }

  Table store(Kernel& kernel, const State& state) {
    Table table;
    for (const Expr part : state) {
      table.push_back(buffers_.make(part.dtype(), chunks_ * kernel_.points(Role::parallel)));
      kernel.stores.push_back({kernel.buffer(table.back()), slot(kernel.last_coordinate()), part.id});
    }
    return table;
  }

  State load(Kernel& kernel, const Table& table) const {
    State state;
    for (const Buffer& buffer : table) state.push_back(kernel.load(buffer, slot(kernel.last_coordinate())));
    return state;
  }

  // Each chunk is scanned by itself, and combined with all that comes before it.
  State continued_scan(ValueId scan) {
    const Combiner combiner = kernel_.values[scan].combiner;
    const State element = to_chunked_.copy_operands(scan);

    Kernel totalling = within_chunks(), scanning = across_chunks();
    State same_element;
    KernelCopier to_totalling(chunked_, totalling);
    for (const Expr part : element) same_element.push_back(to_totalling.copy(part.id));
    const Table totals = store(totalling, totalling.combine(ValueKind::reduce, combiner, same_element));
    const Table running =
        store(scanning, scanning.combine(ValueKind::scan, combiner, load(scanning, totals)));
    stages_.push_back({std::move(totalling), schedule_, "chunk totals", why("scanned")});
    stages_.push_back({order_loops(scanning), {}, "scan of totals"});

    const Index previous = chunked_.last_coordinate() - 1;
    const Expr has_previous = chunked_.nonnegative(previous);
    State before = identity(chunked_, combiner, kernel_.operand_dtypes(scan));
    for (std::size_t k = 0; k < before.size(); ++k)
      before[k] = select(has_previous, chunked_.load(running[k], slot(previous), has_previous.id), before[k]);
    return accumulate(combiner, before, chunked_.combine(ValueKind::scan, combiner, element));
  }

  std::string why(std::string_view verb) const {
    return fmt::format("there are too few rows to fill the device, so each is {} in {} chunks", verb,
                       chunks_);
  }

  const Kernel& kernel_;
  const Schedule& schedule_;
  StageBuffers& buffers_;
  std::int64_t chunks_;
  std::vector<int> rows_;  // the kernel's first axes
  Kernel chunked_;
  KernelCopier to_chunked_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> split_rows(const Kernel& kernel, const Schedule& schedule, StageBuffers& buffers) {
  return Splitter(kernel, schedule, buffers).run();
}

std::vector<Stage> split_columns(const Kernel& kernel, const Schedule& schedule, StageBuffers& buffers) {
  const std::int64_t teams = schedule.teams(), length = kernel.points(Role::reduced);
  std::vector<Axis> columns;
  std::vector<Index> columns_only(kernel.axes.size());
  for (const int axis : kernel.list(Role::reduced)) {
    columns_only[axis] = Kernel::coordinate(static_cast<int>(columns.size()));
    columns.push_back({kernel.axes[axis].extent});
  }
  Kernel rows = kernel_over(kernel.axes, {teams, Role::chunk});
  Kernel combining = kernel_over(std::move(columns), {teams, Role::reduced});
  KernelCopier to_rows(kernel, rows), to_combining(kernel, combining, std::move(columns_only));
  const Index column = kernel.position(kernel.list(Role::reduced));

  std::vector<Store> totals;
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const Value& value = kernel.values[id];
    if (value.kind != ValueKind::cross) continue;
    ensure(value.operands.size() == 1, "a column's total has several operands");
    const Buffer table = buffers.make(value.dtype, teams * length);
    totals.push_back({.buffer = rows.buffer(table),
                      .index = rows.last_coordinate() * length + column,
                      .value = to_rows.copy(value.operands[0]).id,
                      .across = value.combiner});
    const Expr total =
        combining.load(table, combining.last_coordinate() * length + to_combining.copy(column));
    to_combining.replace(id, combining.combine(ValueKind::reduce, value.combiner, {total}));
  }
  for (const Store& store : kernel.stores) {
    const bool in_rows = (kernel.indices.variables(store.index) & kernel.axes_with(Role::parallel)) != 0;
    (in_rows ? rows : combining).stores.push_back((in_rows ? to_rows : to_combining).copy(store));
  }
  rows.stores.insert(rows.stores.end(), totals.begin(), totals.end());

  std::vector<Stage> stages;
  stages.push_back({std::move(rows), schedule});
  stages.push_back({order_loops(combining),
                    {},
                    "combine",
                    fmt::format("the columns are reduced in {} parts while their rows are at hand", teams)});
  return stages;
}

}  // namespace sinter::ir
