// Updates that take one pass over memory and no copy of it.
#include "test/support/plans.hpp"

#include <algorithm>

namespace test {
namespace {

using sn::Combine;
using sn::Tensor;

// The update of p reads m and v after they are written.
void adamw(const Tensor& p, const Tensor& m, const Tensor& v, const Tensor& g) {
  sn::assign(m, 0.9 * m + 0.1 * g);
  sn::assign(v, 0.999 * v + 0.001 * g * g);
  sn::assign(p, p * 0.9999 - 1e-3 * m / (sn::sqrt(v) + 1e-8));
}

// Three tensors of `count` elements: apart, as the rows of one buffer, or as its columns.
Tensors optimiser_state(int arrangement, std::int64_t count, sn::Device device) {
  if (arrangement == 0)
    return {sn::empty({count}, float32, device), sn::empty({count}, float32, device),
            sn::empty({count}, float32, device)};
  const bool rows = arrangement == 1;
  Tensors parts = sn::split(sn::empty(rows ? sn::Shape{3, count} : sn::Shape{count, 3}, float32, device), 3,
                            rows ? 0 : 1);
  for (Tensor& part : parts) part = sn::squeeze(part);
  return parts;
}

TEST_CASE("AdamW is one kernel with no temporary", "[writes]") {
  const std::string target = GENERATE(from_range(targets()));
  const int arrangement = GENERATE(0, 1, 2);
  CAPTURE(target, arrangement);
  constexpr std::int64_t count = 1 << 20;
  const Tensors state = optimiser_state(arrangement, count, sn::Device::cpu());
  const sn::Explanation plan =
      sn::jit(adamw).explain(state[0], state[1], state[2], sn::empty({count}), {.target = target});
  CHECK(only_kernel(plan).bytes_written == 3 * count * 4);
  CHECK(plan.temporary_bytes == 0);
}

TEST_CASE("AdamW in place gives the values of AdamW into fresh tensors", "[writes]") {
  const int arrangement = GENERATE(0, 1, 2);
  Random random;
  const Expr g = random.reals(float32, {1003});
  const Exprs old{random.reals(float32, {1003}), random.reals(float32, {1003}),
                  random.reals(float32, {1003}, 0.1, 1)};
  const Expr m = 0.9 * old[1] + 0.1 * g;
  const Expr v = 0.999 * old[2] + 0.001 * g * g;
  const Exprs expected{old[0] * 0.9999 - 1e-3 * m / (map("sqrt", {v}) + 1e-8), m, v};
  on_each_place([&](const Place& place) {
    const Tensors state = optimiser_state(arrangement, 1003, place.device);
    for (std::size_t i = 0; i < 3; ++i) sn::assign(state[i], build({old[i]}, place.device)[0]);
    const Tensor gradient = build({g}, place.device)[0];
    CHECK(cost_of([&] { sn::jit(adamw)(state[0], state[1], state[2], gradient); }).launches == 1);
    for (std::size_t i = 0; i < 3; ++i)
      CHECK(std::ranges::equal(values_of(state[i]), expected[i].array().elements, {}, {}, &Range::low));
  });
}

TEST_CASE("a scatter into its own base is one kernel with no copy", "[writes]") {
  const Combine combine = GENERATE(Combine::set, Combine::add, Combine::multiply, Combine::min, Combine::max);
  CAPTURE(combine);
  const auto update = [combine](const Tensor& x, const Tensor& i) {
    sn::assign(x, sn::index_put(x, {i}, 3, {combine}));
  };
  on_cpu([&](const Place& place) {
    const Tensor x = floats(std::vector<float>(1 << 16, 2), {1 << 12, 16}, place);
    const Tensor i = sn::tensor({5, -1, 5});
    const sn::Explanation plan = sn::jit(update).explain(x, i);
    CHECK(only_kernel(plan).bytes_written < x.size());
    CHECK(plan.temporary_bytes == 0);

    const Values expected = values_of(sn::index_put(sn::index_put(x, {i}, 3, {combine}), {i}, 3, {combine}));
    const void* const memory = x.data();
    CHECK(cost_of([&] { update(x, i); }).launches == 1);
    CHECK(cost_of([&] { sn::jit(update)(x, i); }).launches == 1);
    CHECK(x.data() == memory);
    CHECK((values_of(x) == expected));
  });
}

TEST_CASE("a scatter into its own base reads the old values", "[writes]") {
  const Mode mode = GENERATE(Mode::lazy, Mode::jit);
  Random random;
  const auto fresh = [&] { return writable(random.indices({300}, 300)); };
  const auto whole = [](const Expr& x, const Expr& source) { return assign(x, std::identity(), source); };
  const Expr i = random.indices({300}, 300);
  const Expr a = fresh(), b = fresh(), c = fresh(), d = fresh(), e = fresh(), f = fresh();
  const Expr before = d * 2;
  const Expr kept = index_add(e, i, 1);
  const View half = [](const Expr& x) { return slice(x, 0, {}, {}, 2); };
  check({whole(a, index_add(a, i, a)), whole(b, index_put(b, {b}, i)), whole(c, index_add(c, i, take(c, i))),
         whole(d, index_add(d, i, 1)), before, whole(whole(e, kept), 0), kept,
         assign(f, half, index_add(half(f), i % 150, f))},
        mode);
}

TEST_CASE("a scatter leaves its base alone, though something else then overwrites it", "[writes]") {
  const auto writer = [](const Tensors& t) {
    const Tensor added = sn::index_add(t[0], t[1], 10);
    sn::assign(sn::slice(t[0], 0, 1), sn::slice(t[0], 0, 0, 1));
    return Tensors{added};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensor x = floats({1, 2, 3}, place);
    CHECK(values_of(write({x, sn::tensor({0, 0}).to(place.device)})[0]) == Values{21, 2, 3});
    CHECK(values_of(x) == Values{1, 1, 1});
  });
}

TEST_CASE("a gather or a scan into its own source reads the old values", "[writes]") {
  const Mode mode = GENERATE(Mode::lazy, Mode::jit);
  Random random;
  const auto fresh = [&](const Ints& shape) { return writable(random.indices(shape, 70)); };
  const Expr a = fresh({70, 70}), b = fresh({70, 70}), c = fresh({70, 70}), d = fresh({70, 70});
  const Expr line = fresh({300'001});
  check(
      {assign(a, std::identity(), take(a, random.indices({70}, 70), 0)),
       assign(b, std::identity(), take_along_axis(b, b, 1)), assign(c, std::identity(), scan("cumsum", c, 0)),
       assign(
           d, [](const Expr& x) { return flip(x, 1); }, scan("cumsum", d, 1)),
       assign(line, std::identity(), scan("cumsum", line))},
      mode);
}

TEST_CASE("a scatter in place sees at each call whether its arguments overlap", "[writes]") {
  const auto writer = [](const Tensors& t) {
    sn::assign(t[0], sn::index_add(t[0], t[1], t[2]));
    return Tensors{};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const auto with_values_from = [&](int first) {
      const Tensor x = floats({1, 2, 3, 4, 5, 6, 7, 8}, place);
      write({sn::slice(x, 0, 0, 4), sn::tensor({1, 2, 3, 3}).to(place.device),
             sn::slice(x, 0, first, first + 4)});
      return values_of(sn::slice(x, 0, 0, 4));
    };
    CHECK(with_values_from(4) == Values{1, 7, 9, 19});
    CHECK(with_values_from(0) == Values{1, 3, 5, 11});
    CHECK(with_values_from(1) == Values{1, 4, 6, 13});
  });
}

TEST_CASE("a scatter never writes const memory, or a view that overlaps itself", "[writes]") {
  on_cpu([](const Place&) {
    const std::vector<float> fixed{1, 2};
    const Tensor x = sn::borrow(fixed.data(), {2});
    CHECK(values_of(sn::index_add(x, 0, 1)) == Values{2, 2});
    CHECK_THROWS_AS(sn::assign(x, sn::index_add(x, 0, 1)), sn::ValueError);
    CHECK(fixed == std::vector<float>{1, 2});

    std::vector<float> host(5);
    const Tensor windows = sn::borrow(host.data(), {3, 3}, sn::Strides{1, 1});
    CHECK_THROWS_AS(sn::assign(windows, sn::index_add(windows, 0, 1)), sn::ValueError);
    CHECK(host == std::vector<float>(5));
  });
}

}  // namespace
}  // namespace test
