// Every schedule must give the answer of the plainest one. The interpreter runs threads, clusters and wide
// vectors as well, so this reaches the GPU's and AVX-512's forms on any machine.
#include "backends/cpu/backend.hpp"
#include "backends/cpu/heuristics.hpp"
#include "backends/cpu/interpreter.hpp"
#include "backends/cuda/heuristics.hpp"
#include "ir/kernel.hpp"
#include "jit/plan.hpp"
#include "test/support/catch.hpp"

#include <cstring>
#include <functional>
#include <random>

namespace sinter::ir {
namespace {

using Scheduler = std::function<Schedule(const Kernel&)>;

// Only schedules: the test runs the loops itself.
class Scheduled final : public runtime::Target {
 public:
  explicit Scheduled(Scheduler scheduler) : scheduler_(std::move(scheduler)) {}

  const std::string& name() const override { return name_; }
  const Machine& machine() const override { return cpu::machine(); }
  Schedule schedule(const Kernel& kernel, int /*threads*/) const override { return scheduler_(kernel); }
  std::shared_ptr<const runtime::Executable> compile(const Loops&) const override { return nullptr; }
  std::string source(const Loops&) const override { return {}; }
  std::string assembly(const Loops&) const override { return {}; }

 private:
  std::string name_ = "test";
  Scheduler scheduler_;
};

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

  std::vector<std::vector<char>> run(const Scheduler& scheduler) const {
    const auto queue = cpu::backend().open(0, {.cpu_isa = CpuIsa::interpreter});
    const auto [slots, kernels] = runtime::design(graph_, 1, Scheduled(scheduler), {});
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
      cpu::interpret(kernel.loops, words, kernel.blocks);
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

constexpr int forms = 14;

Schedule plain(const Kernel& kernel) {
  Schedule schedule;
  for (const int axis : kernel.list(Role::parallel))
    schedule.parallel.push_back(dimension_of(kernel, {axis}));
  for (const int axis : kernel.list(Role::reduced)) schedule.reduced.push_back(dimension_of(kernel, {axis}));
  for (auto* dimensions : {&schedule.parallel, &schedule.reduced})
    for (Dimension& dimension : *dimensions) dimension.serial = dimension.extent;
  return schedule;
}

Schedule random_schedule(const Kernel& kernel, std::mt19937& random) {
  const auto pick = [&](std::initializer_list<int> options) {
    return options.begin()[random() % options.size()];
  };
  Schedule schedule = plain(kernel);
  if (schedule.parallel.size() > 1 && pick({0, 1}) == 1)
    schedule.parallel = {dimension_of(kernel, kernel.list(Role::parallel))};
  std::ranges::shuffle(schedule.parallel, random);
  schedule.lanes_reduce = !schedule.reduced.empty() && (schedule.parallel.empty() || pick({0, 1}) == 1);
  schedule.tail = static_cast<Tail>(pick({0, 1, 2}));
  schedule.narrow_indices = pick({0, 1}) == 1;
  schedule.track_alignment = pick({0, 1}) == 1;
  const bool threaded = pick({0, 1}) == 1;
  schedule.keep_rows = !threaded && !schedule.reduced.empty();
  schedule.atomic = threaded && kernel.scatters();
  const bool keeps_last = kernel.scatters() && kernel.stores.front().update == Combiner::last;
  if (keeps_last && !threaded) schedule.owners = pick({1, 3});

  auto& with_lanes = schedule.lanes_reduce ? schedule.reduced : schedule.parallel;
  for (auto* dimensions : {&schedule.parallel, &schedule.reduced}) {
    for (Dimension& dimension : *dimensions) {
      const bool has_lanes = &dimension == &with_lanes.back();
      dimension.width = has_lanes ? pick({1, 2, 4, 16}) : pick({1, 1, 3, 4});
      dimension.unroll = pick({1, 2});
      dimension.serial = pick({1, 2, 5});
      dimension.may_change = pick({0, 1}) == 1;
      if (threaded) dimension.threads = has_lanes ? pick({4, 32, 64}) : pick({2, 8});
      if (dimensions == &schedule.reduced && &dimension != &dimensions->back() &&
          (kernel.scans() || kernel.scatters()))
        dimension.width = dimension.unroll = dimension.threads = 1;
      if (threaded && has_lanes && schedule.lanes_reduce && !kernel.scans()) dimension.cluster = pick({1, 2});
      // Only a kernel that is not itself combining chunks is split, so that splitting ends.
      const bool splits = !kernel.reads_back() && !keeps_last &&
                          std::ranges::count(kernel.buffers, 0, &Buffer::id) > 0 && pick({0, 1}) == 1;
      if (dimensions == &schedule.reduced && !splits)
        dimension.serial = ceil_div(dimension.extent, dimension.step());
    }
  }
  if (threaded && schedule.parallel.size() + schedule.reduced.size() == 1) with_lanes.back().threads = 64;
  if (threaded && schedule.parallel.size() + schedule.reduced.size() == 2 && with_lanes.back().threads == 4)
    with_lanes.back().threads = 16;
  return schedule;
}

TEST_CASE("Random schedules agree with the plain one", "[schedule]") {
  std::mt19937 random(11);
  for (int round = 0; round < 700; ++round) {
    const std::array<std::int64_t, 7> extents{2, 3, 8, 13, 32, 67, 132};
    const std::int64_t rows = extents[random() % 6], columns = extents[random() % 7];
    const Case graph(rows, columns, round % forms);
    std::string chosen;
    const auto got = graph.run([&](const Kernel& kernel) {
      Schedule schedule = random_schedule(kernel, random);
      chosen += to_string(schedule) + "\n";
      return schedule;
    });
    CAPTURE(round, rows, columns, chosen);
    REQUIRE((got == graph.run(plain)));
  }
}

TEST_CASE("The schedules chosen for other processors agree with the plain one", "[schedule]") {
  const auto [rows, columns] = GENERATE(table<std::int64_t, std::int64_t>(
      {{1, 5}, {301, 10}, {64, 48}, {37, 129}, {9, 768}, {3, 4100}, {2, 40'000}, {700, 380}, {3, 90'001}}));
  for (int form = 0; form < forms; ++form) {
    CAPTURE(rows, columns, form);
    const Case graph(rows, columns, form);
    const auto expected = graph.run(plain);
    CHECK((graph.run([](const Kernel& kernel) { return cpu::choose_schedule(kernel, {64, 32}, 4); }) ==
           expected));
#ifdef SINTER_WITH_CUDA
    CHECK((graph.run([](const Kernel& kernel) { return cuda::choose_schedule(kernel, 90); }) == expected));
#endif
  }
}

}  // namespace
}  // namespace sinter::ir
