// index_add, put_along_axis and index_put, with shapes that reach each way of running them.
#include "test/support/plans.hpp"

#include <cmath>

namespace test {
namespace {

using sn::Combine;
using sn::Tensor;

// No order of adding or multiplying a few thousand of these rounds.
Expr signs(const Ints& shape, Random& random) {
  return input(float32, shape, [&](std::int64_t) { return random.one_in(2) ? 1 : -1; });
}

// With values that show a lost, a repeated or a misplaced update.
void check_each_combine(const Ints& shape, const Expr& indices, std::int64_t axis) {
  Random random(1);
  const Expr base = random.integers(float32, shape, 1, 9);
  Ints spread = shape;
  spread[axis] = indices.shape()[axis];
  const Expr values = random.integers(float32, spread, -9, 9);
  const Expr distinct = random.reals(float32, spread);
  check({put_along_axis(base, indices, distinct, axis),
         put_along_axis(base, indices, values, axis, {Combine::add}),
         put_along_axis(base, indices, signs(spread, random), axis, {Combine::multiply}),
         put_along_axis(base, indices, values, axis, {Combine::mean, false}),
         put_along_axis(base, indices, distinct, axis, {Combine::max, false})});
}

TEST_CASE("scatters give PyTorch's values, and leave their base alone", "[scatter]") {
  on_each_device([](const Place& place) {
    const Tensor base = floats({10, 20, 30}, place);
    const Tensor i = sn::tensor({0, -1, 2, -3, 0}).to(place.device);
    const Tensor values = floats({1, 2, 4, 8, 9}, place);
    const auto put = [&](Combine combine, bool include_self) {
      return values_of(sn::put_along_axis(base, i, values, 0, {combine, include_self}));
    };
    CHECK(values_of(sn::index_add(base, i, values)) == Values{28, 20, 36});
    CHECK(put(Combine::set, true) == Values{9, 20, 4});
    CHECK(put(Combine::set, false) == Values{9, 20, 4});
    CHECK(put(Combine::add, false) == Values{18, 20, 6});
    CHECK(put(Combine::multiply, true) == Values{720, 20, 240});
    CHECK(put(Combine::multiply, false) == Values{72, 20, 8});
    CHECK(put(Combine::mean, true) == Values{7, 20, 12});
    CHECK(put(Combine::mean, false) == Values{6, 20, 3});
    CHECK(put(Combine::min, true) == Values{1, 20, 2});
    CHECK(put(Combine::max, true) == Values{10, 20, 30});
    CHECK(put(Combine::max, false) == Values{9, 20, 4});
    CHECK(values_of(base) == Values{10, 20, 30});
  });
}

TEST_CASE("every way to combine every dtype", "[scatter]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  // A GPU's atomic addition flushes subnormal numbers.
  Values special = special_values(dtype);
  std::erase_if(special, [&](Real x) { return x != 0 && std::abs(x) <= format_of(dtype).smallest_normal; });
  Random random;
  const Expr base = input(dtype, {101}, special);
  const Expr indices = random.indices({203}, 101);
  const Expr values = input(dtype, {203}, [&](std::int64_t) { return random.pick(special); });
  Exprs outputs;
  for (const Combine combine : all_combines) {
    const bool include_self = (static_cast<int>(dtype) + static_cast<int>(combine)) % 2 == 0;
    if (dtype != bool_ || combine != Combine::mean)
      outputs.push_back(put_along_axis(base, indices, values, 0, {combine, include_self}));
  }
  check(outputs);
}

TEST_CASE("narrow floats are combined in float32 and rounded once", "[scatter]") {
  on_each_device([](const Place& place) {
    for (const DType dtype : {float16, bfloat16}) {
      const Tensor base = sn::full({2}, 2048, dtype, place.device);
      const Tensor i = sn::tensor(std::vector<int>(2048, 1)).to(place.device);
      CHECK(values_of(sn::index_add(base, i, 1)) == Values{2048, 4096});
    }
  });
}

TEST_CASE("the mean of integers counts past their width, and is rounded down", "[scatter]") {
  const Expr base = input(int8, {3}, Values{-100});
  check({index_put(base, {input(int64, {300}, Values{0})}, input(int8, {300}, Values{1, -1, -1}),
                   {Combine::mean, false}),
         index_put(base, {input(int64, Values{1, 1})}, 0, {Combine::mean})});
}

TEST_CASE("values are converted and broadcast", "[scatter]") {
  Random random;
  const Expr base = random.integers(int16, {6, 21}, -9, 9);
  const Expr i = random.indices({8}, 6, int8);
  check({index_add(base, i, 3), index_add(base, i, random.reals(float32, {21})),
         index_add(base, i, random.integers(int64, {8, 1}, 0, 1 << 20)), index_put(base, {i}, -2.5),
         index_add(astype(base, float16), i, random.reals(float64, {8, 21})), index_put(base > 0, {i}, 0.5)});
}

TEST_CASE("index_add along each axis, by indices of each rank", "[scatter]") {
  const Ints shape = GENERATE(Ints{}, Ints{21}, Ints{2, 3});
  Random random;
  const Expr base = random.integers(float32, {5, 7, 19}, -9, 9);
  Exprs outputs;
  for (const std::int64_t axis : {0, 1, 2}) {
    const Expr i = random.indices(shape, base.shape()[axis], int32);
    outputs.push_back(index_add(base, i, random.integers(float32, take(base, i, axis).shape(), -9, 9), axis));
  }
  check(outputs);
}

TEST_CASE("index_put by several indices", "[scatter]") {
  const Combine combine = GENERATE(Combine::set, Combine::add);
  Random random;
  const Expr base = random.integers(int32, {4, 5, 6, 17}, -9, 9);
  const Expr i = random.indices({3, 1}, 4, int8);
  const Expr j = random.indices({7}, 5);
  Exprs outputs;
  for (const IndexList& list : std::vector<IndexList>{{i, j}, {{}, i, {}, j}, {i, j, -6, j}, {{}, 2}})
    outputs.push_back(
        index_put(base, list, random.integers(int32, index(base, list).shape(), -999, 999), {combine}));
  check(outputs);
}

TEST_CASE("set keeps the last value in row-major order, whatever the order in memory", "[scatter]") {
  const Layout layout = GENERATE(from_range(all_layouts));
  Random random;
  const Expr base = random.reals(float32, {9, 20}, -3, 3, layout);
  const Expr i = random.indices({33, 20}, 9, int64, layout);
  const Expr values = random.reals(float32, {33, 20}, -3, 3, layout);
  check({put_along_axis(base, i, values, 0), index_put(base, {i, i}, values)});
}

TEST_CASE("indices from arange that collide all count", "[scatter]") {
  Random random;
  const Expr base = random.integers(float32, {40}, -9, 9);
  const Expr values = random.integers(float32, {80}, -9, 9);
  const Expr i = arange(0, 80);
  Exprs outputs;
  for (const Expr& indices : {i - 40, i % 7, map("floor_divide", {i, 2}), i * 0, 39 - i})
    outputs.insert(outputs.end(), {index_add(base, indices, values), index_put(base, {indices}, values)});
  outputs.push_back(
      index_add(base, reshape(arange(0, 10), {10, 1}) + arange(0, 8), reshape(values, {10, 8})));
  outputs.push_back(index_add(base, broadcast_to(random.indices({1}, 40), {80}), 1));
  check(outputs);
}

TEST_CASE("scatters of nothing, and into one element", "[scatter]") {
  Random random;
  const Expr base = random.reals(float32, {3, 4});
  const Expr none = random.indices({0}, 1);
  const Expr some = random.indices({50}, 1);
  check({index_add(base, none, 1), index_put(base, {none}, 1, {Combine::mean, false}),
         index_add(random.reals(float32, {0, 4}), none, 1), index_add(random.reals(float32, {3, 0}), some, 1),
         index_add(random.integers(int32, {1}, 1, 9), some, 2),
         index_put(random.reals(float32, {1}), {-1}, 2)});
}

TEST_CASE("a scatter among other operators", "[scatter]") {
  const Mode mode = GENERATE(Mode::lazy, Mode::jit, Mode::unfused);
  Random random;
  const Expr x = random.integers(float32, {12, 20}, -9, 9);
  const Expr i = random.indices({12}, 12);
  const Expr base = x * 2;
  const Expr added = index_add(base, i, x - reduce("max", x, {1}, sn::keepdims));
  check({base + added, take(added, i, 1), index_put(added, {i}, flip(added, 0)), reduce("sum", added, {0}),
         put_along_axis(x, reduce("argmax", x, {1}, sn::keepdims), reduce("sum", x, {1}, sn::keepdims), 1),
         index_add(x, i, scan("cumsum", x, 1)), index_add(broadcast_to(slice(x, 0, 0, 1), {12, 20}), i, x)},
        mode);
}

TEST_CASE("whole rows, which threads can share out by columns", "[scatter]") {
  check_each_combine({50, 515}, Random().indices({300, 1}, 50), 0);
}

TEST_CASE("indices within rows, which threads can share out by rows", "[scatter]") {
  check_each_combine({301, 40}, Random().indices({301, 333}, 40), 1);
}

TEST_CASE("very many updates of a small target", "[scatter]") {
  // The second half of the target gets none.
  check_each_combine({1000}, Random().integers(int32, {(1 << 20) + 77}, 0, 499), 0);
}

TEST_CASE("single elements of a large target", "[scatter]") {
  check_each_combine({300'001}, Random().indices({400'003}, 300'001), 0);
}

TEST_CASE("a target that fits no cache is updated in strips", "[scatter]") {
  using Case = std::tuple<std::int64_t, std::int64_t, DType>;
  const auto [rows, columns, dtype] =
      GENERATE(Case{70'001, 128, float32}, Case{30'011, 302, float32}, Case{140'003, 32, int64});
  CAPTURE(rows, columns, dtype);
  // No count of rows is a multiple of 3, so each row is updated twice: as number i, and as number i + rows.
  const auto wrong_elements = [&](sn::Device device) {
    const auto column = [&](std::int64_t count) {
      return sn::reshape(sn::arange(count, int64, device), {count, 1});
    };
    const Tensor i = column(2 * rows), own = column(rows), j = sn::arange(columns, int64, device);
    const Tensor values = sn::astype(i + j, dtype), indices = sn::reshape(i * 3 % rows, {-1});
    sn::eval(values, indices);
    const Tensor sums = sn::index_add(sn::ones({rows, columns}, dtype, device), indices, values);
    return sn::sum(sn::take(sums, sn::slice(indices, 0, 0, rows), 0) != 2 * (own + j) + rows + 1);
  };
  on_each_fast_device(
      [&](const Place& place) { CHECK(values_of(wrong_elements(place.device)) == Values{0}); });
  for (const std::string& target : targets({"sm_90"})) {
    const auto in_strips = [](const sn::KernelReport& kernel) {
      return kernel.schedule.find("columns outside") != std::string::npos;
    };
    CHECK(std::ranges::any_of(sn::explain(wrong_elements(sn::Device::cpu()), {.target = target}).kernels,
                              in_strips));
  }
}

TEST_CASE("an element that gets no update keeps its bits", "[scatter]") {
  const std::int64_t count = GENERATE(5, 1 << 21);
  on_each_fast_device([&](const Place& place) {
    const Tensor i = sn::zeros({count}, int32, place.device) + sn::tensor({1}).to(place.device);
    for (const Combine combine : all_combines) {
      CAPTURE(count, combine);
      const Values values = values_of(sn::index_put(floats({-0.0F, 1, nan}, place), {i}, 1, {combine}));
      CHECK(Range::exactly(-0.0).contains(values[0]));
      CHECK(values[1] == (combine == Combine::add ? count + 1 : 1));
      CHECK(std::isnan(values[2]));
    }
  });
}

TEST_CASE("on a CPU a scatter has the same bits for any number of threads", "[scatter]") {
  using Shapes = std::pair<Ints, Ints>;
  const auto [shape, spread] =
      GENERATE(Shapes{{50, 515}, {300, 515}}, Shapes{{100}, {(1 << 20) + 77}}, Shapes{{300'001}, {400'003}});
  Random random;
  const Expr sums = index_add(random.reals(float32, shape), random.indices({spread[0]}, shape[0]),
                              random.reals(float32, spread));
  on_each_device([&](const Place& place) {
    if (!place.is_gpu()) check_repeatable(place, {sums});
  });
}

TEST_CASE("a scatter computes its indices and values, and a chain of them copies the base once",
          "[scatter]") {
  const std::string target = GENERATE(from_range(targets()));
  const Tensor base = sn::empty({4096, 128});
  const Tensor x = sn::empty({1024, 128});
  const Tensor ids = sn::empty({1024}, int64);
  Tensor sums = base;
  for (int step = 1; step <= 3; ++step) {
    sums = sn::index_add(sums, ids * step + 1, sn::relu(x) * step);
    const sn::Explanation plan = sn::explain(sums, {.target = target});
    INFO(plan);
    CHECK(std::ssize(plan.kernels) <= 1 + step);
    CHECK(plan.temporary_bytes == 0);
  }
}

TEST_CASE("scatters that end up in their base need no copy of it, however they are written", "[scatter]") {
  using sn::Tensor;
  using Body = void (*)(const Tensor& k, const Tensor& v, const Tensor& i);
  const auto [body, expected] = GENERATE(table<Body, Values>({
      {[](const Tensor& k, const Tensor& v, const Tensor& i) {
         const Tensor new_k = sn::index_put(k, {i}, 7), new_v = sn::index_add(v, i, sn::take(new_k, i));
         sn::assign(k, new_k);
         sn::assign(v, new_v);
       },
       {7, 2, 7, 11, 5, 20}},
      {[](const Tensor& k, const Tensor& v, const Tensor& i) {
         sn::assign(k, 0);
         for (int turn = 0; turn < 3; ++turn) sn::assign(k, sn::index_add(k, i, 1));
         sn::assign(v, sn::index_put(v, {i}, 3, {.combine = sn::Combine::add, .include_self = false}));
       },
       {3, 0, 6, 3, 5, 6}},
  }));
  on_cpu([&, body = body, expected = expected](const Place&) {
    const Tensor k = sn::tensor({1, 2, 3}), v = sn::tensor({4, 5, 6}), i = sn::tensor({2, 0, 2});
    const auto f = sn::jit(body);
    CHECK(f.explain(k, v, i).temporary_bytes == 0);
    f(k, v, i);
    CHECK(values_of(sn::concat({k, v})) == expected);
  });
}

TEST_CASE("a cache of narrow floats is set in place", "[scatter]") {
  const auto set = sn::jit([](const sn::Tensor& cache, const sn::Tensor& i, const sn::Tensor& rows) {
    sn::assign(cache, sn::index_put(cache, {i}, rows * 2));
  });
  const sn::Explanation plan =
      set.explain(sn::empty({100, 8}, bfloat16), sn::empty({2}, int64), sn::empty({2, 8}));
  CHECK(plan.kernels.size() == 1);
  CHECK(plan.temporary_bytes == 0);
}

TEST_CASE("a few updates of a large target touch little else", "[scatter]") {
  const Expr base = Random().reals(float32, {5000});
  check({index_put(base, {input(int64, {7, -1, 7, 4999, 0})}, Random().reals(float32, {5}), {})});
  if (!compiles_for_absent_gpu()) return;
  const auto set =
      sn::jit([](const sn::Tensor& x, const sn::Tensor& i) { sn::assign(x, sn::index_put(x, {i}, i)); });
  for (const auto& kernel :
       set.explain(sn::empty({1 << 20}), sn::empty({10}, int64), {.target = "sm_90"}).kernels)
    CHECK(kernel.bytes_written <= 40);
}

TEST_CASE("many updates leave a zero its sign only if they would one by one", "[scatter]") {
  constexpr int updates = 300'000;
  on_each_fast_device([](const Place& place) {
    // The first three get +0, numbers that cancel, and -0. The fourth gets nothing.
    std::vector<float> values;
    for (int i = 0; i < updates; ++i)
      values.push_back(std::array{0.0F, i % 2 == 0 ? 1.0F : -1.0F, -0.0F}[i % 3]);
    const sn::Tensor where = sn::arange(updates, int64, place.device) % 3;
    const Values got =
        values_of(index_add(floats({-0.0F, -0.0F, -0.0F, -0.0F}, place), where, floats(values, place)));
    CHECK(got == Values(4, 0));
    for (int k = 0; k < 4; ++k) CHECK(std::signbit(got[k]) == (k >= 2));
  });
}

}  // namespace
}  // namespace test
