// Schedules as text: what is printed reads back as the same loops, and what passes the check is right.
#include "ir/schedule_text.hpp"
#include "backends/cpu/candidates.hpp"
#include "backends/cpu/limits.hpp"
#include "backends/cuda/candidates.hpp"
#include "backends/cuda/heuristics.hpp"
#include "backends/cuda/limits.hpp"
#include "ir/variations.hpp"
#include "test/ir/cases.hpp"
#include "test/support/catch.hpp"
#include "test/support/random_schedules.hpp"

#include <cmath>

namespace sinter::ir {
namespace {

using test::RandomSchedules;

struct Processor {
  Scheduled target;
  std::function<std::vector<Schedule>(const Kernel&, const Schedule&)> candidates;
};

Processor cpu_with(cpu::VectorUnit unit) {
  return {
      Scheduled([unit](const Kernel& kernel) { return cpu::choose_schedule(kernel, unit, 4); }, cpu::limits),
      cpu::candidates};
}

std::vector<Processor> processors() {
  std::vector<Processor> all{cpu_with({64, 32})};
#ifdef SINTER_WITH_CUDA
  all.push_back(
      {Scheduled([](const Kernel& kernel) { return cuda::choose_schedule(kernel, 90); }, cuda::limits(90)),
       [](const Kernel& kernel, const Schedule& around) { return cuda::candidates(kernel, around, 90); }});
#endif
  return all;
}

void check_same(const runtime::Design& a, const runtime::Design& b) {
  REQUIRE(a.kernels.size() == b.kernels.size());
  for (std::size_t k = 0; k < a.kernels.size(); ++k) {
    const runtime::KernelDesign &x = a.kernels[k], &y = b.kernels[k];
    REQUIRE(x.report.schedule == y.report.schedule);
    INFO(x.report.schedule);
    REQUIRE((x.loops.instrs == y.loops.instrs && x.blocks == y.blocks && x.slots == y.slots &&
             x.loops.threads == y.loops.threads && x.loops.cluster == y.loops.cluster));
  }
}

TEST_CASE("A default schedule's text gives the very same loops", "[schedule]") {
  const auto [rows, columns] = GENERATE(table<std::int64_t, std::int64_t>(
      {{1, 5}, {301, 10}, {37, 129}, {999, 1001}, {3, 4100}, {2, 400'001}, {100'000, 3}, {2048, 2048}}));
  std::vector<Processor> all = processors();
  all.push_back(cpu_with({16, 16}));
  for (int form = 0; form < forms; ++form) {
    CAPTURE(rows, columns, form);
    const Case graph(rows, columns, form);
    for (const Processor& processor : all)
      check_same(graph.design(processor.target),
                 graph.design(processor.target, [](const KernelReport& kernel) { return kernel.schedule; }));
  }
}

TEST_CASE("Any schedule that passes the check agrees with the plain one", "[schedule]") {
  const std::array<std::int64_t, 7> extents{2, 3, 8, 13, 32, 67, 132};
  std::mt19937 random(5);
  for (const auto& [target, candidates] : processors()) {
    RandomSchedules schedules(1, target.limits().threads > 1);
    for (int round = 0; round < 20 * forms; ++round) {
      const std::int64_t rows = extents[random() % 5], columns = extents[random() % 7];
      const Case graph(rows, columns, round % forms);
      runtime::Design design;
      const auto texts = schedules.until_legal(
          [&](const runtime::Chooser& choose) { design = graph.design(target, choose); });
      CAPTURE(round, rows, columns, RandomSchedules::listed(texts));
      REQUIRE((graph.run(design) == graph.run(plain)));
    }
  }
}

// Its state starts with a part that is the same in every lane.
TEST_CASE("Warps that have lanes can share a scan of exponentials", "[schedule]") {
  Graph graph;
  const NodeId x = graph.add({.kind = NodeKind::input, .alignment = 16, .extents = {std::int64_t{64} * 8}});
  graph.outputs = {graph.add({.kind = NodeKind::scan,
                              .combiner = Combiner::logsumexp,
                              .number = 1,
                              .extents = {64, 8},
                              .operands = {{x, 0, {8, 1}}}})};
  const auto choose = [](const KernelReport&) { return "parallel: threads 32 lanes 2; reduce: threads 4"; };
  const auto [slots, kernels] = runtime::design(graph, 1, Scheduled(plain, cuda::limits(90)),
                                                {.schedule = choose}, runtime::Workers({}));
  alignas(fresh_alignment) std::array<std::array<float, 512>, 2> arrays{};
  std::vector<std::uint64_t> words;
  for (const int slot : kernels.at(0).slots) words.push_back(runtime::word_of(arrays.at(slot).data()));
  ::test::interpret(kernels[0].loops, words, kernels[0].blocks);
  for (std::size_t i = 0; i < arrays[1].size(); ++i)
    REQUIRE(std::abs(arrays[1][i] - std::log(i % 8 + 1)) < 1e-6);
}

TEST_CASE("The tuner's candidates are few, and agree with the plain schedule", "[schedule]") {
  const auto [rows, columns] = GENERATE(table<std::int64_t, std::int64_t>({{37, 10}, {2, 515}}));
  for (const auto& [target, candidates] : processors()) {
    for (int form = 0; form < forms; ++form) {
      const Case graph(rows, columns, form);
      const auto expected = graph.run(plain);
      // Every kernel takes its k-th candidate, if it has so many.
      for (std::size_t k = 0, most = 1; k < most; ++k) {
        std::string texts;
        const auto got = graph.run([&](const Kernel& kernel) {
          std::vector<Schedule> all = candidates(kernel, target.schedule(kernel, 1));
          most = std::max(most, all.size());
          Schedule chosen = k < all.size() ? all[k] : target.schedule(kernel, 1);
          texts += to_string(chosen, kernel) + '\n';
          return chosen;
        });
        CAPTURE(rows, columns, form, texts);
        REQUIRE((most >= 2 && most <= Variations::most));
        REQUIRE((got == expected));
      }
    }
  }
}

}  // namespace
}  // namespace sinter::ir
