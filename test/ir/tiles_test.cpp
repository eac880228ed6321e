// Forms of schedule that the heuristics choose only for large kernels, run small in the interpreter.
#include "backends/cpu/limits.hpp"
#include "backends/cuda/limits.hpp"
#include "test/ir/cases.hpp"
#include "test/support/catch.hpp"
#include "test/support/random_schedules.hpp"

namespace sinter::ir {
namespace {

using test::RandomSchedules;

bool has(const runtime::Design& design, Code code) {
  return std::ranges::count(design.kernels.front().loops.instrs, code, &Instr::code) > 0;
}

TEST_CASE("Staged tiles and shared scans agree with the plain schedule", "[schedule]") {
  const auto [form, rows, columns, text] = GENERATE(table<int, std::int64_t, std::int64_t, std::string>({
      {4, 75, 5, "parallel: unroll 2 threads 32; reduce: unroll 5; staged"},
      {4, 75, 13, "parallel: serial 2 threads 8; reduce: unroll 4 threads 4; staged"},
      {2, 130, 8, "parallel: threads 64; reduce: unroll 8; staged"},
      {6, 41, 10, "parallel: threads 16; reduce: unroll 3 threads 2 lanes 2; staged"},
      {1, 3, 203, "parallel a: unroll 3; parallel b: threads 32 lanes 2; staged"},
      {1, 37, 45, "parallel a: unroll 4 threads 2; parallel b: threads 32; staged"},
      {6, 3, 601, "reduce: cluster 2 unroll 2 threads 64 lanes 2"},
      {8, 5, 601, "reduce: cluster 3 threads 32 lanes 4; realigned"},
  }));
  CAPTURE(form, rows, columns, text);
  const Case graph(rows, columns, form);
  std::string manual = text;
  const runtime::Design design = graph.design(Scheduled(
                                                  [](const Kernel& kernel) {
                                                    Schedule schedule = plain(kernel);
                                                    schedule.narrow_indices = schedule.track_alignment = true;
                                                    return schedule;
                                                  },
                                                  cuda::limits(90)),
                                              [&](const KernelReport&) { return manual; });
  CHECK((has(design, Code::barrier) || has(design, Code::cluster_barrier)));
  CHECK((graph.run(design) == graph.run(plain)));
}

TEST_CASE("Any schedule reduces the columns along with the rows", "[schedule]") {
  const bool for_gpu = GENERATE(false, true);
  const Limits limits = for_gpu ? cuda::limits(90) : cpu::limits;
  const Scheduled target([](const Kernel& kernel) { return cpu::choose_schedule(kernel, {32, 16}, 2); },
                         limits);
  RandomSchedules schedules(3, for_gpu);
  for (int round = 0; round < 40; ++round) {
    const Case graph(64 + round % 5, round % 2 == 0 ? 32 : 45, crossing_form);
    runtime::Design design;
    const auto texts =
        schedules.until_legal([&](const runtime::Chooser& choose) { design = graph.design(target, choose); });
    CAPTURE(round, RandomSchedules::listed(texts));
    REQUIRE(design.kernels.back().report.operators.back() == "combine");
    REQUIRE((graph.run(design) == graph.run(runtime::design(graph.graph(), 1, Scheduled(plain),
                                                            {.fuse = false}, runtime::Workers({})))));
  }
}

}  // namespace
}  // namespace sinter::ir
