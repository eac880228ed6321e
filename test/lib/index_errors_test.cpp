// What gathers, scatters and scans refuse, and that a bad index reaches no memory.
#include "test/support/check.hpp"

namespace test {
namespace {

using sn::Combine;
using sn::Tensor;

// Zeros but for one.
Tensor one_bad(std::int64_t count, std::int64_t bad, const Place& place) {
  std::vector<std::int64_t> indices(count);
  indices[count * 2 / 3] = bad;
  return sn::tensor(indices).to(place.device);
}

TEST_CASE("shapes, axes and dtypes that indexing does not take are named", "[errors]") {
  const Tensor x = sn::empty({3, 5});
  const Tensor i = sn::empty({4}, int64);
  const Tensor ij = sn::empty({2, 7}, int64);
  CHECK_ERROR(sn::take(x, x), DTypeError, "take", "float32");
  CHECK_ERROR(sn::take(x, 1.0), DTypeError, "take", "float");
  CHECK_ERROR(sn::take(x, true), DTypeError, "take", "bool");
  CHECK_ERROR(sn::index(x, {x > 0}), DTypeError, "index", "bool");
  CHECK_ERROR(sn::index_add(x, i * 0.5, 1), DTypeError, "index_add", "float32");
  CHECK_ERROR(sn::index_put(x > 0, {i}, true, {Combine::mean}), DTypeError, "index_put", "bool");
  CHECK_ERROR(sn::logcumsumexp(x, 0, {int32}), DTypeError, "logcumsumexp", "int32");

  CHECK_ERROR(sn::take(x, i, 2), ShapeError, "take", "2");
  CHECK_ERROR(sn::take_along_axis(x, i), ShapeError, "take_along_axis", "[3, 5]", "[4]");
  CHECK_ERROR(sn::take_along_axis(x, ij), ShapeError, "take_along_axis", "[3, 5]", "[2, 7]");
  CHECK_ERROR(sn::index(x, {i, i, i}), ShapeError, "index", "[3, 5]");
  CHECK_ERROR(sn::index(x, {i, ij}), ShapeError, "index", "[4]", "[2, 7]");
  CHECK_ERROR(sn::index_add(x, i, 1, -3), ShapeError, "index_add", "-3");
  CHECK_ERROR(sn::index_add(x, i, x), ShapeError, "index_add", "[3, 5]", "[4, 5]");
  CHECK_ERROR(sn::put_along_axis(sn::empty({1, 5}), ij, 0), ShapeError, "put_along_axis", "[1, 5]", "[2, 7]");
  CHECK_ERROR(sn::take(sn::zeros(sn::Shape(16, 1)), ij, 0), ShapeError, "16", "17");
  CHECK_THROWS_AS(sn::take(sn::zeros({2, std::int64_t{1} << 61}, int8), ij, 0), sn::ShapeError);
  CHECK_ERROR(sn::cumsum(x, 2), ShapeError, "cumsum", "2");
  CHECK_ERROR(sn::cummax(sn::empty({}), 1), ShapeError, "cummax", "1");

  CHECK_ERROR(sn::take(x, Tensor()), ValueError, "take");
  CHECK_ERROR(sn::index(x, {Tensor()}), ValueError, "index");
  CHECK_ERROR(sn::index(x, {{}, {}}), ValueError, "index", "at least one");
  CHECK_ERROR(sn::index_put(x, {i}, 0, {static_cast<Combine>(77)}), ValueError, "index_put", "77");
}

TEST_CASE("indices and values on another device are refused", "[errors]") {
  on_each_device([](const Place& place) {
    if (!place.is_gpu()) return;
    const Tensor here = sn::tensor({0, 1});
    const Tensor there = here.to(place.device);
    CHECK_ERROR(sn::take(there, here), DeviceError, "take", "cpu", "cuda:0");
    CHECK_ERROR(sn::index_add(there, there, here), DeviceError, "index_add", "cpu", "cuda:0");
  });
}

TEST_CASE("assign refuses a gather, since the write could not reach its source", "[errors]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats({1, 2, 3}, place);
    const Tensor i = sn::tensor({0, 2}).to(place.device);
    for (const Tensor& target :
         {sn::take(x, i), sn::take(x, 1), sn::take_along_axis(x, i), sn::index(x, {i})})
      CHECK_ERROR(sn::assign(target, 0), ValueError, "assign");
  });
}

TEST_CASE("a number out of range, and any index into nothing, is refused at once", "[errors]") {
  const Tensor x = sn::empty({3, 5});
  CHECK_ERROR(sn::take(x, 15), IndexError, "take", "15");
  CHECK_ERROR(sn::take(x, -4, 0), IndexError, "take", "-4", "3");
  CHECK_ERROR(sn::index(x, {0, 7}), IndexError, "index", "7", "5");
  CHECK_ERROR(sn::index_add(x, 9, 1, 1), IndexError, "index_add", "9", "5");
  CHECK_ERROR(sn::take(sn::empty({0, 5}), sn::empty({2}, int32), 0), IndexError, "take", "0");
  CHECK_ERROR(sn::index_put(sn::empty({0}), {sn::empty({2}, int32)}, 1), IndexError, "index_put", "0");
}

TEST_CASE("a bad index is thrown once, by the call on a CPU and later on a GPU", "[errors]") {
  on_each_place([](const Place& place) {
    const Tensor x = floats(std::vector<float>(13, 2), place);
    const Tensor y = sn::take(x, one_bad(100'000, 77, place));
    if (place.is_gpu()) {
      sn::eval(y);
      CHECK_ERROR(sn::synchronize(), IndexError, "take", "77", "13");
    } else {
      CHECK_ERROR(sn::eval(y), IndexError, "take", "77", "13");
    }
    CHECK_NOTHROW(sn::synchronize());
    CHECK(sn::sum(sn::take(x, one_bad(100'000, -13, place))).item<float>() == 200'000);
  });
}

TEST_CASE("each operation names the index and the size", "[errors]") {
  using Limits = std::numeric_limits<std::int64_t>;
  on_each_place([](const Place& place) {
    const Tensor x = floats(std::vector<float>(13 * 40, 1), {13, 40}, place);
    // Some of these are in range once they are cut to 32 bits, or multiplied by a stride.
    for (const std::int64_t bad :
         Ints{13, -14, 1LL << 32, -(1LL << 32), 1LL << 61, Limits::max(), Limits::min()}) {
      const Tensor i = one_bad(37, bad, place);
      const Tensor column = sn::expand_dims(i, 1);
      const std::string text = std::to_string(bad);
      CHECK_ERROR(values_of(sn::take(x, i, 0)), IndexError, "take", text, "13");
      CHECK_ERROR(values_of(sn::take_along_axis(x, column, 0)), IndexError, "take_along_axis", text, "13");
      CHECK_ERROR(values_of(sn::index(x, {i, 39})), IndexError, "index", text, "13");
      CHECK_ERROR(values_of(sn::index_add(x, i, 1)), IndexError, "index_add", text, "13");
      CHECK_ERROR(values_of(sn::put_along_axis(x, column, 1, 0)), IndexError, "put_along_axis", text, "13");
      CHECK_ERROR(values_of(sn::index_put(x, {i, 0}, 1, {Combine::max})), IndexError, "index_put", text,
                  "13");
    }
  });
}

TEST_CASE("each of several indices is held to its own axis", "[errors]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats(std::vector<float>(13 * 40, 1), {13, 40}, place);
    const Tensor fine = one_bad(9, 1, place);
    CHECK_ERROR(values_of(sn::index(x, {fine, one_bad(9, 41, place)})), IndexError, "41", "40");
    CHECK_ERROR(values_of(sn::index_put(x, {fine, one_bad(9, 41, place)}, 0)), IndexError, "41", "40");
    CHECK_ERROR(values_of(sn::take(x, sn::take(fine, one_bad(9, 11, place)))), IndexError, "11", "9");
    const Tensor unsigned_index = sn::astype(one_bad(9, -1, place), uint32);
    CHECK_ERROR(values_of(sn::take(x, unsigned_index, 0)), IndexError, "4294967295", "13");
  });
}

TEST_CASE("an index is checked even where the value does not depend on it", "[errors]") {
  on_each_place([](const Place& place) {
    const Tensor i = one_bad(20, 8, place);
    const Tensor one = floats({1}, place);
    for (const Tensor& x : {sn::ones({7}, float32, place.device), sn::broadcast_to(one, {7}), one,
                            sn::arange(7, {}, place.device)}) {
      CHECK_ERROR(values_of(sn::take(x, i)), IndexError, "take", "8");
      CHECK_ERROR(values_of(sn::sum(sn::take(x, i))), IndexError, "take", "8");
      CHECK_ERROR(values_of(sn::index_add(x, i, 0)), IndexError, "index_add", "8");
    }
  });
}

TEST_CASE("a number passed to a jit function wraps and is checked at every call", "[errors]") {
  on_each_device([](const Place& place) {
    const auto pick = sn::jit([](const Tensor& x, const Tensor& i) { return sn::take(x, i); });
    const Tensor x = floats({1, 2, 3}, place);
    CHECK(values_of(pick(x, 1)) == Values{2});
    CHECK(values_of(pick(x, -1)) == Values{3});
    CHECK_ERROR(values_of(pick(x, 7)), IndexError, "take", "7", "3");
    CHECK(values_of(pick(x, -3)) == Values{1});
  });
}

TEST_CASE("a bad index updates nothing", "[errors]") {
  const Combine combine = GENERATE(Combine::set, Combine::add, Combine::max);
  on_each_place([&](const Place& place) {
    const auto update = sn::jit(
        [&](const Tensor& x, const Tensor& i) { sn::assign(x, sn::index_put(x, {i}, 5, {combine})); });
    const Tensor fenced = floats(std::vector<float>(48), place);
    const Tensor bad = sn::tensor({16, 17, -17, -18, 31}).to(place.device);
    CHECK_THROWS_AS((update(sn::slice(fenced, 0, 16, 32), bad), sn::synchronize()), sn::IndexError);
    CHECK(values_of(fenced) == Values(48));
  });
}

TEST_CASE("a bad index is found however a scatter is shared out", "[errors]") {
  using Sizes = std::pair<std::int64_t, std::int64_t>;
  const Sizes sizes = GENERATE(Sizes{100, 1 << 21}, Sizes{1 << 20, 1 << 19});
  on_each_fast_device([&](const Place& place) {
    const Tensor base = sn::zeros({sizes.first}, float32, place.device);
    const Tensor i = one_bad(sizes.second, -7'654'321, place);
    for (const Combine combine : {Combine::set, Combine::add, Combine::mean})
      CHECK_ERROR(values_of(sn::index_put(base, {i}, 1, {combine})), IndexError, "index_put", "-7654321");
  });
}

TEST_CASE("an index that no element of the result uses is no fault", "[errors]") {
  Random random;
  const Expr x = random.reals(float32, {5, 19});
  const Expr fenced = input(int32, {21}, [](std::int64_t i) { return i % 20 == 0 ? 99 : i % 5 + 10; });
  // Lanes past the end, and the padding, would compute the index -10.
  const Expr i = slice(fenced, 0, 1, 20) - 10;
  check({take(x, i), pad(take(x, i), {{2, 5}}), concat({take(x, i, 0), x}, 0),
         reduce("sum", take(x, i, 0), {0}), scan("cumsum", take(x, i, 0), 0), index_add(x, i, 1),
         take(slice(x, 1, 0, 1), i, 0)});
}

}  // namespace
}  // namespace test
