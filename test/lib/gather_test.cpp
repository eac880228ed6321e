// take, take_along_axis and index: their values, and what they fuse with.
#include "test/support/plans.hpp"

namespace test {
namespace {

using sn::Tensor;

// Each element differs from all the others.
Expr numbered(const Ints& shape, Layout layout = Layout::dense) {
  return input(float32, shape, [](std::int64_t i) { return i; }, layout);
}

TEST_CASE("gathers give NumPy's shapes and values", "[gather]") {
  on_each_device([](const Place& place) {
    const Tensor x = sn::reshape(sn::arange(24, {}, place.device), {2, 3, 4});
    const Tensor i = sn::tensor({1, -2}).to(place.device);
    const Tensor j = sn::tensor({3, 0}).to(place.device);
    const auto is = [](const Tensor& y, const sn::Shape& shape, const Values& values) {
      return y.shape() == shape && values_of(y) == values;
    };
    CHECK(is(sn::take(x, i), {2}, {1, 22}));
    CHECK(is(sn::take(sn::take(x, -1, 0), j, -1), {3, 2}, {15, 12, 19, 16, 23, 20}));
    CHECK(is(sn::take_along_axis(x, sn::reshape(j, {2, 1, 1})), {2, 3, 1}, {3, 7, 11, 12, 16, 20}));
    CHECK(is(sn::index(x, {{}, i, j}), {2, 2}, {7, 4, 19, 16}));
    CHECK(is(sn::index(x, {i, {}, j}), {2, 3}, {15, 19, 23, 0, 4, 8}));
    CHECK(is(sn::index(x, {1, {}, j}), {2, 3}, {15, 19, 23, 12, 16, 20}));
    CHECK(is(sn::index(x, {1, -1, 2}), {}, {22}));
  });
}

TEST_CASE("take along each axis, by indices of each rank", "[gather]") {
  Random random;
  const Expr x = numbered({5, 7, 19});
  const Ints shape = GENERATE(Ints{}, Ints{21}, Ints{2, 3});
  check({take(x, random.indices(shape, 5), 0), take(x, random.indices(shape, 7), -2),
         take(x, random.indices(shape, 19), 2), take(x, random.indices(shape, 5 * 7 * 19))});
}

TEST_CASE("indices of each dtype", "[gather]") {
  Random random;
  const Expr x = numbered({70'000});
  Exprs outputs;
  for (const DType dtype : integer_dtypes) outputs.push_back(take(x, random.indices({67}, 70'000, dtype)));
  check(outputs);
}

TEST_CASE("elements of each dtype keep their values", "[gather]") {
  Random random;
  const Expr rows = random.indices({9}, 5);
  const Expr elements = random.indices({101}, 5 * 37);
  Exprs outputs;
  for (const DType dtype : all_dtypes) {
    const Expr x = input(dtype, {5, 37}, special_values(dtype));
    outputs.insert(outputs.end(), {take(x, rows, 0), take(x, elements)});
  }
  check(outputs);
}

TEST_CASE("sources and indices in each layout", "[gather]") {
  const Layout layout = GENERATE(from_range(all_layouts));
  Random random;
  const Expr x = numbered({23, 64}, layout);
  const Expr i = random.indices({23, 64}, 23, int32, layout);
  check({take(x, i), take(x, random.indices({40}, 23, int64, layout), 0), take_along_axis(x, i, 0),
         take_along_axis(x, i, 1)});
}

TEST_CASE("take_along_axis broadcasts both ways", "[gather]") {
  Random random;
  const Expr x = numbered({4, 1, 33});
  check({take_along_axis(x, random.indices({1, 6, 5}, 33), -1),
         take_along_axis(x, random.indices({9, 2, 1}, 4), 0),
         take_along_axis(x, random.indices({4, 3, 33}, 1), 1)});
}

TEST_CASE("several indices broadcast together", "[gather]") {
  Random random;
  const Expr x = numbered({4, 5, 6, 17});
  const Expr i = random.indices({3, 1}, 4, int8);
  const Expr j = random.indices({7}, 5);
  check({index(x, {i, j}), index(x, {{}, i, j}), index(x, {{}, i, {}, j}), index(x, {j % 4, {}, i}),
         index(x, {i, j, -6, j}), index(x, {{}, 2, {}, j})});
}

TEST_CASE("an index for each of 16 axes", "[gather]") {
  Random random;
  const Expr x = numbered(Ints(16, 2));
  IndexList list;
  while (list.size() < 16) list.emplace_back(random.indices({5}, 2));
  check({index(x, list), index_put(x, list, -1)});
}

TEST_CASE("indices wrap on the longest axis", "[gather]") {
  constexpr std::int64_t size = std::numeric_limits<std::int64_t>::max();
  on_each_device([](const Place& place) {
    const Tensor i = sn::arange(-1, 2, 1, {}, place.device);
    CHECK(values_of(sn::take(sn::arange(size, {}, place.device), i)) == Values{size - 1, 0, 1});
  });
}

TEST_CASE("gathers of nothing, and from one element", "[gather]") {
  Random random;
  const Expr none = random.indices({0}, 1);
  const Expr some = random.indices({5}, 1);
  check({take(numbered({3, 4}), none, 1), take(numbered({0, 4}), none, 0), take(numbered({3, 0}), some, 0),
         take(numbered({}), some), take(numbered({3, 1}), some, 1), index(numbered({3, 4}), {none, 1}),
         reduce("sum", take(numbered({3, 4}), none, 0), {0})});
}

TEST_CASE("a gather from what is computed", "[gather]") {
  const Mode mode = GENERATE(Mode::lazy, Mode::unfused);
  Random random;
  const Expr x = numbered({12, 20});
  const Expr i = random.indices({31}, 12);
  check(
      {take(x * 2 + numbered({20}), i, 0), take(transpose(x + 1), i * 20), take(concat({x, -x}, 0), i * 2, 0),
       take(pad(x, {{2, 3}, {1, 1}}, 7), i, 1), take(reduce("sum", x, {1}), i), take(arange(5, 41, 3), i),
       take(scan("cumsum", x, 1), i, 1), take(x, take(random.indices({12}, 20), i), 1),
       take(take(x, i, 0), i, 1), take(broadcast_to(numbered({20}), {12, 20}), i, 0)},
      mode);
}

TEST_CASE("views, joins and reductions of a gather", "[gather]") {
  Random random;
  const Expr x = numbered({12, 20});
  const Expr y = take(x, random.indices({30}, 12), 0);
  check({transpose(y) + 1, slice(reshape(y, {-1}), 0, 3, {}, 7) + 1, concat({x, flip(y, 0)}, 0),
         pad(y, {{3, 40}, {1, 1}}), reduce("sum", y, {0}), reduce("max", y, {1}), reduce("sum", y)});
}

TEST_CASE("a row is read at a place that the row decides", "[gather]") {
  const Ints shape = GENERATE(Ints{300, 5}, Ints{37, 100}, Ints{3, 50'257});
  Random random;
  const Expr x = random.reals(float32, shape);
  const Expr target = random.indices({shape[0], 1}, shape[1]);
  check({reduce("logsumexp", x, {1}, sn::keepdims) - take_along_axis(x, target, 1)});
  check({take_along_axis(log_softmax(x, {1}), target, 1)});
  check({x - take_along_axis(random.reals(float32, shape), reduce("argmax", x, {1}, sn::keepdims), 1)});
}

TEST_CASE("gathered rows are normalised", "[gather]") {
  const DType dtype = GENERATE(float32, bfloat16);
  const std::int64_t width = GENERATE(10, 1024);
  Random random;
  const Expr weight = random.reals(dtype, {width});
  check({layer_norm(take(random.reals(dtype, {50, width}), random.indices({131}, 50), 0), {-1}, weight,
                    weight)});
}

TEST_CASE("trusted indices may be overwritten by what they lead to", "[gather]") {
  constexpr int size = 1 << 20;
  on_each_fast_device([](const Place& place) {
    const Tensor order = sn::arange(size, int32, place.device);
    const Tensor i = sn::flip(order) + 0, table = order + 2'000'000'000;
    sn::eval(order, i, table);
    sn::assign(i, sn::take(table, sn::take(order, i, 0, {.check_bounds = false})));
    CHECK(sn::all(i == sn::flip(table)).item<bool>());
  });
}

TEST_CASE("gathered elements that every row reads are gathered once", "[gather]") {
  const Tensor x = sn::empty({2048, 2048}), weights = sn::take(sn::empty({2048}), sn::empty({2048}, int64));
  CHECK(sn::explain(x * weights).kernels.size() == 2);
  CHECK(sn::explain(x * sn::expand_dims(weights, 1)).kernels.size() == 1);
}

TEST_CASE("a gather is a copy", "[gather]") {
  const auto writer = [](const Tensors& t) {
    Tensors before{sn::take(t[0], t[1]), sn::take(t[0], 1), sn::index(t[0], {t[1]}),
                   sn::take(t[0], sn::arange(2, {}, t[0].device()))};
    sn::assign(t[0], 0);
    sn::assign(t[1], 0);
    return before;
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensors before = write({floats({1, 2, 3}, place), sn::tensor({2, -2}).to(place.device)});
    CHECK(values_of(before[0]) == Values{3, 2});
    CHECK(values_of(before[1]) == Values{2});
    CHECK(values_of(before[2]) == Values{3, 2});
    CHECK(values_of(before[3]) == Values{1, 2});
  });
}

TEST_CASE("a gather fuses with its indices, its source and what follows", "[gather]") {
  const std::string target = GENERATE(from_range(targets()));
  CAPTURE(target);
  const Tensor x = sn::empty({4096, 1024});
  const Tensor ids = sn::empty({4096}, int64);
  const Tensor labels = sn::expand_dims(ids, 1);
  only_kernel({sn::tanh(sn::take(sn::exp(x) * 2, ids * 3 + 1, 0)) + x}, target);
  only_kernel({sn::sum(sn::take(x, sn::take(ids, ids), 0), 1)}, target);
  only_kernel({sn::index(x, {ids, ids % 1024}) * 2}, target);
  only_kernel({sn::layer_norm(sn::take(x, ids, 0))}, target);
  only_kernel({sn::logsumexp(x, 1, sn::keepdims) - sn::take_along_axis(x, labels)}, target);
  only_kernel({-sn::take_along_axis(sn::log_softmax(x), labels)}, target);
  only_kernel({sn::take_along_axis(sn::empty({4096, 1024}), sn::argmax(x, 1, sn::keepdims))}, target);
}

TEST_CASE("whole rows are gathered by wide loads", "[gather]") {
  const Tensor rows = sn::take(sn::empty({4096, 1024}), sn::empty({4096}, int64), 0);
  for (const Tensor& y : {rows, sn::layer_norm(rows)}) {
    if (sn::is_available(sn::CpuIsa::avx2)) {
      const std::string llvm = only_kernel(sn::explain(y, {.target = "avx2", .source = true})).source;
      INFO(llvm);
      CHECK(llvm.find(" x float>, ptr") != std::string::npos);
      CHECK(llvm.find("gather") == std::string::npos);
    }
    if (compiles_for_absent_gpu() || sn::is_available(sn::Device::cuda())) {
      const std::string ptx = only_kernel(sn::explain(y, {.target = "sm_90", .assembly = true})).assembly;
      INFO(ptx);
      CHECK(ptx.find("ld.global.nc.v4.") != std::string::npos);
      CHECK(ptx.find("ld.global.nc.f32") == std::string::npos);
    }
  }
}

}  // namespace
}  // namespace test
