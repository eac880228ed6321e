// Every schedule must give the answer of the plainest one. The interpreter runs threads, clusters and wide
// vectors as well, so this reaches the GPU's and AVX-512's forms on any machine.
#include "backends/cuda/heuristics.hpp"
#include "ir/schedule_text.hpp"
#include "test/ir/cases.hpp"
#include "test/support/catch.hpp"

namespace sinter::ir {
namespace {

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
      chosen += to_string(schedule, kernel) + "\n";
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
