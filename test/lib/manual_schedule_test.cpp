// Schedules that the host gives as text.
#include "bench/workloads.hpp"
#include "test/support/plans.hpp"
#include "test/support/random_schedules.hpp"

#include <map>
#include <span>
#include <sstream>

namespace test {
namespace {

using sn::KernelReport;
using sn::Tensor;
using Chooser = RandomSchedules::Chooser;

Place with(Place place, Chooser choose) {
  place.options.schedule = std::move(choose);
  return place;
}

// For all kernels but copies, and those that a schedule brings with it.
Chooser always(const std::string& text) {
  return [text](const KernelReport& kernel) {
    const std::string& name = kernel.operators.front();
    return name == "combine" || name == "fill" || name == "copy" || name == "scan of totals" ? "" : text;
  };
}

sn::Explanation explain_under(const Chooser& choose, const Tensors& outputs,
                              const sn::ExplainOptions& options) {
  const sn::ContextScope scope{sn::Context({.schedule = choose})};
  return sn::explain(outputs, options);
}

TEST_CASE("the text that explain prints gives the same code back", "[schedules]") {
  const std::string target = GENERATE(from_range(targets({"interpreter", "sm_80", "sm_90"})));
  const auto size = GENERATE(bench::Size::small, bench::Size::large);
  for (const bench::Workload& workload :
       bench::workloads(target == "interpreter" ? sn::DeviceType::cpu : sn::DeviceType::cuda, size)) {
    Tensors arguments;
    for (const bench::Input& input : workload.inputs)
      arguments.push_back(sn::empty(input.shape, input.dtype));
    const Tensors outputs = workload.function(arguments);
    std::ostringstream usual, echoed;
    usual << sn::explain(outputs, {.target = target, .source = true});
    echoed << explain_under([](const KernelReport& kernel) { return "  " + kernel.schedule + ";\n"; },
                            outputs, {.target = target, .source = true});
    INFO(workload.name << " for " << target);
    CHECK((usual.str() == echoed.str()));
  }
}

TEST_CASE("what a schedule leaves out has the obvious default", "[schedules]") {
  const auto [target, given, whole] = GENERATE(table<std::string, std::string, std::string>({
      {"avx2", "reduce: lanes 8", "parallel a=100: grid 100; reduce b=1000: serial 125 lanes 8"},
      {"avx2", "reduce b:lanes 8 ;parallel a : serial 50\n",
       "parallel a=100: grid 2 serial 50; reduce b=1000: serial 125 lanes 8"},
      {"avx2", "parallel: lanes 8", "parallel a=100: grid 13 lanes 8; reduce b=1000: serial 1000"},
      {"avx2", "reduce: grid 4; tail peeled; prefetch 64",
       "parallel a=100: grid 100; reduce b=1000: grid 4 serial 250; tail peeled; prefetch 64 along b"},
      {"sm_90", "reduce: threads 64 lanes 4 cluster 2; streaming loads",
       "parallel a=100: grid 100; reduce b=1000: serial 2 cluster 2 threads 64 lanes 4; streaming loads"},
  }));
  if (!plans_for(target)) return;
  const Tensor sums = sn::sum(sn::empty({100, 1000}), -1);
  CHECK(explain_under(always(given), {sums}, {.target = target}).kernels.front().schedule == whole);
}

TEST_CASE("an illegal schedule is an error that quotes it and names the rule", "[schedules]") {
  const Tensor x = sn::empty({64, 1000}), indices = sn::empty({64}, int64);
  const std::map<std::string, Tensor> graphs{{"map", x + 1},
                                             {"sum", sn::sum(x, -1)},
                                             {"long", sn::sum(sn::empty({1 << 20, 8}), 0)},
                                             {"wide", sn::softmax(sn::empty({64, 1 << 18}), -1)},
                                             {"softmax", sn::softmax(x, -1)},
                                             {"scan", sn::cumsum(x, -1)},
                                             {"put", sn::index_put(x, {indices}, x)}};
  using Row = std::array<std::string, 4>;
  for (const auto& [target, graph, text, rule] : std::vector<Row>{
           {"avx2", "map", "paralel: lanes 8", "\"paralel\" is out of place or unknown"},
           {"avx2", "map", "parallel: lanes {}", "lanes must be a whole number"},
           {"avx2", "map", "parallel: lanes 0", "from 1 to"},
           {"avx2", "map", "parallel: serial 99999999999999999999", "serial must be a whole number"},
           {"avx2", "map", "parallel: serial 9223372036854775807 lanes 8", "serial is more than"},
           {"avx2", "map", "parallel: unroll 1000000", "unroll must be"},
           {"avx2", "map", "parallel: unroll 4000", "copies of the code"},
           {"avx2", "map", "parallel: lanes 8 lanes 8", "given twice"},
           {"avx2", "map", "parallel: lanes 6", "power of two"},
           {"avx2", "map", "parallel: packed 4", "cannot be packed"},
           {"avx2", "map", "parallel: threads 32", "the target allows 1"},
           {"avx2", "map", "parallel a=7", "has extent 64000, not 7"},
           {"avx2", "map", "parallel z", "no axis z"},
           {"avx2", "map", "parallel: grid 3 serial 3", "leave out grid or serial"},
           {"avx2", "map", "reduce: lanes 8", "no axis is left"},
           {"avx2", "map", "tail long", "masked, peeled, scalar"},
           {"avx2", "map", "owners 2", "only a scatter"},
           {"avx2", "map", "columns outside", "several parallel dimensions"},
           {"avx2", "sum", "parallel a b", "axis b is reduced"},
           {"avx2", "sum", "parallel a; parallel a", "a is in 2"},
           {"avx2", "sum", "parallel: lanes 2; reduce: lanes 2", "only one dimension has lanes"},
           {"avx2", "sum", "reduce: serial 1", "up to 500 chunks"},
           {"avx2", "sum", "reduce: lanes 8; columns inside", "the lanes in a parallel one"},
           {"avx2", "long", "parallel: lanes 8; columns inside", "drifts"},
           {"avx2", "wide", "parallel: unroll 2 lanes 64; keep rows", "scratch memory"},
           {"avx2", "softmax", "reduce: grid 2", "needs each row whole"},
           {"avx2", "put", "reduce: grid 2", "keeps the last update"},
           {"sm_90", "map", "parallel: threads 48", "multiple of 32"},
           {"sm_90", "map", "parallel: threads 2048", "the target allows 1024"},
           {"sm_90", "sum", "parallel: threads 8; reduce: threads 12", "a factor or a multiple"},
           {"sm_90", "sum", "reduce: threads 2 lanes 4; parallel: threads 16; realigned", "as many threads"},
           {"sm_90", "long", "parallel: threads 32 lanes 32 unroll 8; reduce: threads 32", "shared memory"},
           {"sm_80", "softmax", "reduce: threads 32 cluster 2", "a cluster has 2 blocks"},
           {"sm_90", "scan", "reduce: grid 2 threads 32 lanes 4; realigned", "a scan in chunks"},
       }) {
    if (!plans_for(target)) continue;
    INFO(target << ", " << graph);
    CHECK_ERROR(explain_under(always(text), {graphs.at(graph)}, {.target = target}), ValueError,
                '"' + text + '"', rule);
  }
}

TEST_CASE("many scans along a row that is read back fit in a GPU block's shared memory", "[schedules]") {
  if (!plans_for("sm_90")) return;
  const std::int64_t length = GENERATE(8191, 131'072);
  Tensor x = sn::empty({4096, length}, float64);
  for (int k = 0; k < 8; ++k) x = cumsum(x, 1);
  for (int k = 0; k < 5; ++k) x = x - max(x, 1, sn::keepdims);
  const Chooser same = [](const KernelReport& kernel) { return kernel.schedule; };
  CHECK(explain_under(same, {x}, {.target = "sm_90"}).kernels.size() == 1);
}

TEST_CASE("every form of schedule gives the answer", "[schedules]") {
  Random random;
  const Expr x = random.integers(float32, {21, 75}, -3, 3);
  const Exprs graphs{reduce("sum", x, {1}), reduce("argmax", x, {1}), scan("cumsum", x, 1), softmax(x, {1})};
  // With how many of those graphs each is legal.
  using Forms = std::vector<std::pair<std::string, std::size_t>>;
  const Forms cpu{{"parallel; reduce", 4},
                  {"reduce: unroll 2 lanes 8; tail peeled; keep rows; prefetch 1 along a", 4},
                  {"parallel: serial 2 lanes 8; reduce: packed 4; tail scalar; streaming", 4},
                  {"parallel: packed 3 any extent; reduce: grid 3 lanes 4", 3},
                  {"parallel: serial 2 lanes 4; reduce: grid 2 unroll 2; columns inside", 3}};
  const Forms gpu{{"parallel; reduce", 4},
                  {"parallel: threads 8; reduce: threads 4 lanes 2; streaming loads", 4},
                  {"parallel: threads 8 lanes 2; reduce: threads 8; tail peeled; streaming", 4},
                  {"reduce: grid 2 threads 32", 3},
                  {"reduce: threads 32 lanes 4; realigned", 2}};
  on_each_place([&](const Place& place) {
    for (const auto& [text, legal] : place.is_gpu() ? gpu : cpu) {
      INFO(text);
      for (const Expr& graph : std::span(graphs).first(legal))
        check_on(with(place, always(text)), {graph}, Mode::lazy);
    }
  });
}

TEST_CASE("packed copies past the end of a row leave the next row alone", "[schedules]") {
  Random random;
  const Exprs outputs{random.integers(int32, {32, 1, 8}, 1, 99) + random.integers(int32, {32, 4, 1}, 1, 99)};
  const Chooser choose = always(
      "parallel b: packed 2; parallel c: serial 300 unroll 3 packed 4 any extent; parallel a: lanes 4");
  on_cpu([&](const Place& place) {
    on(with(place, choose), [&](const Place& own) { check_on(own, outputs, Mode::lazy); });
  });
}

TEST_CASE("packed rows may be realigned, each by its own shift", "[schedules]") {
  if (!plans_for("sm_90")) return;
  Random random;
  const Expr product =
      random.integers(float32, {37, 16}, 1, 9) * random.integers(float32, {37, 16}, 1, 9, Layout::transposed);
  const Exprs outputs{product, reduce("sum", product, {0})};
  const Chooser choose = always("parallel a: packed 4; reduce b: threads 32 lanes 4; realigned");
  CHECK(explain_under(choose, build(outputs, {}), {.target = "sm_90", .source = true}).kernels.size() == 1);
  on_each_place([&](const Place& place) {
    if (place.is_gpu())
      on(with(place, choose), [&](const Place& own) { check_on(own, outputs, Mode::lazy); });
  });
}

TEST_CASE("the points of a table are prefetched, each line once", "[schedules]") {
  if (!sn::is_available(sn::CpuIsa::avx2)) return;
  const Tensor nearest = argmin(sum(pow(sn::empty({1 << 20, 1, 8}) - sn::empty({32, 8}), 2), -1), -1);
  CHECK(only_kernel({nearest}, "avx2").schedule.find("prefetch") != std::string::npos);

  const Chooser choose = always("parallel: serial 4 lanes 8; reduce: unroll 4; prefetch 16 along a");
  std::istringstream source(
      only_kernel(explain_under(choose, {nearest}, {.target = "avx2", .source = true})).source);
  int prefetches = 0;
  for (std::string line; std::getline(source, line);)
    prefetches += line.find("call void @llvm.prefetch") != std::string::npos ? 1 : 0;
  // Eight points fill four lines, and their results one.
  CHECK(prefetches == 4 + 1);
}

TEST_CASE("a last vector with one lane leaves the elements after it alone", "[schedules]") {
  Random random;
  const DType dtype = GENERATE(int8, int16, int32, bfloat16);
  const Expr memory = writable(random.integers(dtype, {40, 12}, 1, 99));
  const auto part = [](const Expr& all) { return slice(all, 1, 0, 9); };
  const Exprs outputs{assign(memory, part, random.integers(int64, {40, 9}, 1, 99))};
  const auto choose = [](const KernelReport& kernel) {
    return kernel.operators.back() == "assign" ? "parallel a:; parallel b: unroll 3 lanes 4" : "";
  };
  on_each_place([&](const Place& place) {
    if (!place.is_gpu())
      on(with(place, choose), [&](const Place& own) { check_on(own, outputs, Mode::lazy); });
  });
}

TEST_CASE("random schedules give the answer", "[schedules]") {
  for_each_seed(1, 2, [](std::uint64_t seed) {
    Random random(seed);
    const Expr x = random.integers(float32, {5, 7, 18}, -3, 3, random.pick(all_layouts));
    const Expr y = random.integers(float32, {5, 7, 18}, -3, 3, Layout::transposed);
    const Expr indices = random.indices({5}, 5), memory = writable(x);
    const std::vector<Exprs> graphs{
        {x * y},
        {reduce("sum", x * y, {0, 2}), reduce("argmin", y, {1})},
        {layer_norm(x + y, {1, 2}, 2, 1)},
        {scan("cumsum", y)},
        {take(x, indices, 0) + y},
        {index_add(x, indices, y)},
        {put_along_axis(x, random.indices({5, 7, 40}, 18), random.integers(float32, {5, 7, 40}, 0, 99), 2)},
        {assign(memory, [](const Expr& all) { return all; }, memory - reduce("max", memory, {0}))}};
    on_each_place([&](const Place& place) {
      RandomSchedules schedules(seed, place.is_gpu());
      for (const Exprs& outputs : graphs) {
        const auto texts = schedules.until_legal([&](const Chooser& choose) {
          const sn::ContextScope scope{sn::Context(with(place, choose).options)};
          sn::eval(build(outputs, place.device));
        });
        INFO(RandomSchedules::listed(texts));
        check_on(with(place, RandomSchedules::from(texts)), outputs, Mode::lazy);
      }
    });
  });
}

TEST_CASE("the callback sees the kernels that a schedule brings", "[schedules]") {
  std::vector<std::string> seen;
  const auto choose = [&](const KernelReport& kernel) {
    seen.push_back(kernel.operators.front());
    CHECK(kernel.bytes_read > 0);
    return seen.size() == 1 ? "reduce: grid 10" : "reduce: unroll 2";
  };
  const sn::Explanation plan = explain_under(choose, {sn::sum(sn::empty({1000}))}, {.target = "avx2"});
  CHECK(seen == std::vector<std::string>{"sum", "combine"});
  REQUIRE(plan.kernels.size() == 2);
  CHECK(plan.kernels[1].schedule == "reduce a=10: serial 5 unroll 2");
}

TEST_CASE("a plan made under a callback serves that context alone", "[schedules]") {
  on_each_device([](const Place& place) {
    const auto traced = sn::jit([](const Tensor& x) { return sn::sum(x); });
    const Tensor x = floats(std::vector<float>(100, 1), place);
    const auto run = [&](const sn::Context& context) {
      const sn::ContextScope scope(context);
      return cost_of([&] { CHECK(traced(x).item<float>() + sn::sum(x).item<float>() == 200); });
    };
    const sn::Context plain(place.options), split(with(place, always("reduce: grid 4")).options);
    const sn::Context whole(with(place, always("reduce")).options);
    const std::int64_t usual = run(plain).launches;
    CHECK(run(split).launches == 4);
    CHECK(run(whole).launches == 2);
    CHECK(run(plain).launches == usual);
    const Cost again = run(split);
    CHECK((again.launches == 4 && again.plans == 0));
    const sn::ContextScope scope(split);
    CHECK(traced.explain(x).kernels.size() == 2);
  });
}

TEST_CASE("a callback may throw, and may call sinter", "[schedules]") {
  on_each_device([](const Place& place) {
    const auto traced = sn::jit([](const Tensor& x) { return sn::sum(x); });
    const Tensor x = floats({1, 2, 3}, place), pending = sn::sum(x * 2);
    bool throws = true;
    int calls = 0;
    const auto choose = [&](const KernelReport&) {
      if (throws) throw std::out_of_range("the host's");
      ++calls;
      CHECK(traced(x).item<float>() + pending.item<float>() == 18);
      CHECK(sn::explain(x + 1).kernels.size() == 1);
      sn::clear_caches();
      return "reduce: unroll 3";
    };
    on(with(place, choose), [&](const Place&) {
      CHECK_THROWS_AS(traced(x), std::out_of_range);
      CHECK_THROWS_AS(sn::eval(pending), std::out_of_range);
      throws = false;
      CHECK(pending.item<float>() == 12);
      CHECK(traced(x).item<float>() == 6);
      CHECK(calls == 2);
    });
  });
}

}  // namespace
}  // namespace test
