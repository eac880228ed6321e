// Small graphs of every kind, run in the interpreter under whatever schedules a test chooses.
#pragma once

#include "backends/cpu/backend.hpp"
#include "backends/cpu/heuristics.hpp"
#include "ir/kernel.hpp"
#include "jit/plan.hpp"
#include "test/support/interpret.hpp"

#include <cstring>
#include <functional>
#include <random>

namespace sinter::ir {

using Scheduler = std::function<Schedule(const Kernel&)>;

// Only schedules: the test runs the loops itself.
class Scheduled final : public runtime::Target {
 public:
  explicit Scheduled(Scheduler scheduler, Limits limits = {})
      : scheduler_(std::move(scheduler)), limits_(limits) {}

  const std::string& name() const override { return name_; }
  const Machine& machine() const override { return cpu::machine(); }
  Schedule schedule(const Kernel& kernel, int /*threads*/) const override { return scheduler_(kernel); }
  Limits limits() const override { return limits_; }
  std::vector<Schedule> candidates(const Kernel&, const Schedule&) const override { return {}; }
  std::shared_ptr<const runtime::Executable> compile(const Loops&) const override { return nullptr; }
  std::string source(const Loops&) const override { return {}; }
  std::string assembly(const Loops&) const override { return {}; }

 private:
  std::string name_ = "test";
  Scheduler scheduler_;
  Limits limits_;
};

// It takes 64 rows, so it is not among the forms that every test goes through.
inline constexpr int crossing_form = 14;

// Graphs over one float32 array of small whole numbers, whose sums are exact in any order.
class Case {
 public:
  Case(std::int64_t rows, std::int64_t columns, int form)
      : rows_(rows), columns_(columns), data_(rows * columns) {
    std::mt19937 random(rows * 31 + columns);
    for (float& value : data_) value = static_cast<float>(random() % 7) - 3;
    const NodeId x = graph_.add({.kind = NodeKind::input, .alignment = 16, .extents = {rows * columns}});
    const Access straight{x, 0, {columns, 1}}, turned{x, 0, {1, rows}},
        flipped{x, columns - 1, {columns, -1}};
    const Access read = form % 2 == 0 ? straight : turned;
    switch (form / 2) {
      case 0: graph_.outputs = {map(Op::sub, read, flipped)}; break;
      case 1: {
        const NodeId positions =
            graph_.add({.kind = NodeKind::iota, .dtype = DType::int32, .extents = {columns}});
        graph_.outputs = {reduce(Combiner::sum, {read}), map(Op::mul, read, read),
                          reduce(Combiner::argmax, {read, {positions, 0, {0, 1}}}, DType::int64)};
        break;
      }
      case 2: {
        const Access below{map(Op::sub, read, {reduce(Combiner::max, {read}), 0, {1, 0}}), 0, {columns, 1}};
        const Access costly{
            map(Op::div, map_access(Op::mul, below, below), map_access(Op::max, below, ones())),
            0,
            {columns, 1}};
        graph_.outputs = {map(Op::add, costly, {reduce(Combiner::sum, {costly}), 0, {1, 0}})};
        break;
      }
      case 3: {
        const Access running = scan(Combiner::sum, read);
        graph_.outputs = {map(Op::sub, scan(Combiner::max, running), read), reduce(Combiner::min, {running})};
        break;
      }
      case 4: {
        const Access running = scan(Combiner::sum, read);
        graph_.outputs = {map(Op::sub, running, {reduce(Combiner::max, {running}), 0, {1, 0}})};
        break;
      }
      case crossing_form / 2: {
        const NodeId below = map(Op::sub, read, {reduce(Combiner::max, {read}), 0, {1, 0}});
        const auto down_columns = [&](Combiner combiner, NodeId of) {
          return graph_.add({.kind = NodeKind::reduce,
                             .combiner = combiner,
                             .number = 1,
                             .extents = {columns, rows},
                             .operands = {{of, 0, {1, columns}}}});
        };
        graph_.outputs = {below, down_columns(Combiner::sum, below), down_columns(Combiner::min, x)};
        break;
      }
      default: {
        // The elements, -3 to 3, are the indices too: of whole rows, and within each row.
        const NodeId whole = graph_.add({.kind = NodeKind::map,
                                         .dtype = DType::int32,
                                         .op = Op::cast,
                                         .extents = {rows * columns},
                                         .operands = {{x, 0, {1}}}});
        const Combiner combiner = form / 2 == 5 ? Combiner::sum : Combiner::last;
        graph_.outputs = {scatter(combiner, {0, 1}, columns, read, {whole, 0, {1, 0}}),
                          scatter(combiner, {4, 0}, 1, read, {whole, 0, read.strides}),
                          scatter(combiner, {0, 0}, 1, read, {whole, 0, read.strides})};
      }
    }
  }

  const Graph& graph() const { return graph_; }

  runtime::Design design(const Scheduled& target, runtime::Chooser choose = {}) const {
    return runtime::design(graph_, 1, target, {.schedule = std::move(choose)},
                           runtime::Workers({.threads = 1}));
  }

  std::vector<std::vector<char>> run(const Scheduler& scheduler) const {
    return run(design(Scheduled(scheduler)));
  }

  std::vector<std::vector<char>> run(const runtime::Design& design) const {
    const auto queue = cpu::backend().open(0, {.cpu_isa = CpuIsa::interpreter});
    const auto& [slots, kernels] = design;
    std::vector<runtime::Allocation> memory;
    const auto allocate = [&](std::int64_t bytes) {
      return runtime::word_of(
          std::memset(memory.emplace_back(queue->allocate(bytes + 1)).get(), 0x55, bytes));
    };
    std::vector<std::uint64_t> table{runtime::word_of(data_.data())};
    for (const std::int64_t bytes : slots.output_bytes) table.push_back(allocate(bytes));
    const std::uint64_t temporaries = allocate(slots.temporary_bytes);
    for (const std::int64_t offset : slots.temporary_offsets) table.push_back(temporaries + offset);

    for (const runtime::KernelDesign& kernel : kernels) {
      std::vector<std::uint64_t> words;
      for (const int slot : kernel.slots) words.push_back(table[slot]);
      ::test::interpret(kernel.loops, words, kernel.blocks);
    }
    std::vector<std::vector<char>> outputs;
    for (std::size_t k = 0; k < slots.output_bytes.size(); ++k) {
      const auto* first = static_cast<const char*>(memory[k].get());
      outputs.emplace_back(first, first + slots.output_bytes[k]);
    }
    return outputs;
  }

 private:
  NodeId add(Node node) {
    node.extents = {rows_, columns_};
    coalesce(node);
    return graph_.add(std::move(node));
  }
  NodeId map(Op op, const Access& a, const Access& b) {
    return add({.kind = NodeKind::map, .op = op, .operands = {a, b}});
  }
  Access map_access(Op op, const Access& a, const Access& b) { return {map(op, a, b), 0, {columns_, 1}}; }
  NodeId reduce(Combiner combiner, std::vector<Access> operands, DType dtype = DType::float32) {
    return add({.kind = NodeKind::reduce,
                .dtype = dtype,
                .combiner = combiner,
                .number = 1,
                .operands = std::move(operands)});
  }
  Access scan(Combiner combiner, const Access& operand) {
    return {add({.kind = NodeKind::scan, .combiner = combiner, .number = 1, .operands = {operand}}),
            0,
            {columns_, 1}};
  }
  // Into ones, along an axis of 4 that has this stride.
  NodeId scatter(Combiner combiner, const Extents& strides, std::int64_t stride, const Access& values,
                 const Access& indices) {
    Node node{.kind = NodeKind::scatter,
              .combiner = combiner,
              .extents = {rows_, columns_},
              .operands = {{ones().node, 0, strides}, values, indices},
              .indexed = {{4, stride, {FaultKind::index_put}}}};
    coalesce(node);
    const std::int64_t elements = node.region(0).reach().size();
    node.operands[0].node = graph_.add(
        {.kind = NodeKind::map, .op = Op::cast, .extents = {elements}, .operands = {{ones().node, 0, {0}}}},
        true);
    return graph_.add_scatter(std::move(node), elements, true);
  }
  Access ones() {
    return {
        graph_.add({.number = static_cast<std::int64_t>(Scalar::of_int(DType::float32, 1).bits)}), 0, {0, 0}};
  }

  std::int64_t rows_, columns_;
  std::vector<float> data_;
  Graph graph_;
};

inline constexpr int forms = 14;

inline Schedule plain(const Kernel& kernel) {
  Schedule schedule;
  for (const int axis : kernel.list(Role::parallel))
    schedule.parallel.push_back(dimension_of(kernel, {axis}));
  for (const int axis : kernel.list(Role::reduced)) schedule.reduced.push_back(dimension_of(kernel, {axis}));
  for (auto* dimensions : {&schedule.parallel, &schedule.reduced})
    for (Dimension& dimension : *dimensions) dimension.serial = dimension.extent;
  return schedule;
}

}  // namespace sinter::ir
