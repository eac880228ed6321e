// Who owns memory, who aliases it, and who sees a write.
#include "test/support/check.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>

namespace test {
namespace {

using sn::Tensor;

TEST_CASE("borrowed memory is read at evaluation, and tensor copies at once", "[writes]") {
  on_cpu([](const Place&) {
    std::vector<float> host{1, 2};
    const Tensor borrowed = sn::borrow(host.data(), {2});
    const Tensor from_borrow = borrowed * 2;
    const Tensor from_copy = sn::tensor(host) * 2;
    host[0] = 5;
    CHECK(borrowed.data<float>() == host.data());
    CHECK(values_of(from_borrow) == Values{10, 4});
    CHECK(values_of(from_copy) == Values{2, 4});
    host[0] = 6;
    CHECK(values_of(from_borrow) == Values{10, 4});
  });
}

TEST_CASE("an owner lives until the last expression that needs it is evaluated", "[writes]") {
  on_cpu([](const Place&) {
    auto owner = std::make_shared<std::vector<float>>(3, 2.0F);
    const std::weak_ptr<std::vector<float>> watch = owner;
    const Tensor y = sn::borrow(owner->data(), {3}, {.owner = owner}) + 1;
    owner.reset();
    CHECK(!watch.expired());
    sn::eval(y);
    CHECK(watch.expired());
    CHECK(values_of(y) == Values{3, 3, 3});
  });
}

TEST_CASE("handles and strided views see a write, and other expressions keep the old values", "[writes]") {
  const auto writer = [](const Tensors& arguments) {
    const Tensor& x = arguments[0];
    Tensors seen{x,
                 sn::reshape(x, {2, 2}),
                 sn::broadcast_to(sn::slice(x, 0, 0, 1), {2}),
                 x + 0,
                 sn::astype(x, float32),
                 sn::concat({x}),
                 sn::pad(x, {{0, 0}}),
                 sn::tile(x, {1}),
                 sn::flip(x * 1)};
    sn::assign(x, x * 10);
    seen.push_back(x + 0);
    return seen;
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensors seen = write({floats({1, 2, 3, 4}, place)});
    for (const int i : {0, 1, 9}) CHECK(values_of(seen[i]) == Values{10, 20, 30, 40});
    CHECK(values_of(seen[2]) == Values{10, 10});
    for (const int i : {3, 4, 5, 6, 7}) CHECK(values_of(seen[i]) == Values{1, 2, 3, 4});
    CHECK(values_of(seen[8]) == Values{4, 3, 2, 1});
  });
}

TEST_CASE("an expression built before a call keeps the values that the call overwrites", "[writes]") {
  const auto writer = [](const Tensors& arguments) {
    sn::assign(sn::slice(arguments[0], 0, 1), 0);
    return Tensors{};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensor x = floats({1, 2, 3}, place);
    const Tensor before = sn::sum(sn::flip(x) * 2) + 1;
    write({x});
    CHECK(before.item<float>() == 13);
    CHECK(values_of(x) == Values{1, 0, 0});
  });
}

TEST_CASE("assign broadcasts and converts into any strided view, and touches nothing else", "[writes]") {
  const auto writer = [](const Tensors& arguments) {
    const Tensor& x = arguments[0];
    sn::assign(sn::slice(x, 1, {}, {}, -2), arguments[1]);
    sn::assign(sn::slice(sn::transpose(x), 0, 0, 1), 7);
    sn::assign(sn::slice(x, 0, 0, 0), 99);
    return Tensors{sn::sum(x, 1)};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensor x = sn::tensor({0, 1, 2, 3, 4, 5, 6, 7}, {2, 4}).to(place.device);
    CHECK(values_of(write({x, floats({-1.5, 20.75}, place)})[0]) == Values{28, 32});
    CHECK(values_of(x) == Values{7, 20, 2, -1, 7, 20, 6, -1});
  });
}

TEST_CASE("vector stores stop at the edges of their target", "[writes]") {
  on_each_place([](const Place& place) {
    for (const DType dtype : {int8, float16, float32}) {
      const Tensor canvas = sn::full({3, 80}, 5, dtype, place.device);
      sn::eval(canvas);
      sn::assign(sn::slice(canvas, 1, 1, 68), 1);
      Values expected(3 * 80, 5);
      for (int row = 0; row < 3; ++row) std::fill_n(expected.begin() + row * 80 + 1, 67, 1);
      CHECK(values_of(canvas) == expected);
    }
  });
}

TEST_CASE("a source that overlaps its target is read before it is written", "[writes]") {
  const Expr x = Random().reals(float32, {67, 67});
  const Expr line = Random().reals(float32, {100'001});
  const auto writer = [](const Tensors& t) {
    sn::assign(t[0], t[0] - sn::flip(t[0], 1) * 0.5);
    sn::assign(t[1], sn::transpose(t[1]));
    sn::assign(t[2], t[2] - sn::max(t[2], 0) + sn::slice(t[2], 0, 0, 1));
    sn::assign(sn::slice(t[3], 0, 1), sn::slice(t[3], 0, 0, -1) * 2);
    return t;
  };
  const Exprs expected{x - flip(x, 1) * 0.5, transpose(x), x - reduce("max", x, {0}) + slice(x, 0, 0, 1),
                       concat({slice(line, 0, 0, 1), slice(line, 0, 0, -1) * 2}, 0)};
  with_and_without_jit(writer, [&](const Writer& write, const Place& place) {
    const Tensors targets = build({x * 1, x * 1, x * 1, line * 1}, place.device);
    sn::eval(targets);
    write(targets);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      CAPTURE(i);
      CHECK(std::ranges::equal(values_of(targets[i]), expected[i].array().elements, {}, {}, &Range::low));
    }
  });
}

TEST_CASE("two tensors can be swapped through a copy", "[writes]") {
  const auto writer = [](const Tensors& t) {
    const Tensor old = t[0] * 1;
    sn::assign(t[0], t[1]);
    sn::assign(t[1], old);
    return Tensors{};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensor a = floats({1, 2}, place);
    const Tensor b = floats({3, 4}, place);
    write({a, b});
    CHECK(values_of(a) == Values{3, 4});
    CHECK(values_of(b) == Values{1, 2});
    write(sn::split(a, 2));
    CHECK(values_of(a) == Values{4, 3});
  });
}

TEST_CASE("a write through one argument shows in another only where they overlap", "[writes]") {
  const auto writer = [](const Tensors& t) {
    const Tensor before = t[1] * 3;
    sn::assign(t[0], t[0] + 10);
    return Tensors{before, t[1] * 3};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const auto shifted_by = [&](int shift) {
      const Tensor base = floats({0, 1, 2, 3, 4, 5}, place);
      const Tensors results = write({sn::slice(base, 0, 0, 3), sn::slice(base, 0, shift, shift + 3)});
      return std::vector{values_of(results[0]), values_of(results[1])};
    };
    CHECK(shifted_by(3) == std::vector<Values>{{9, 12, 15}, {9, 12, 15}});
    CHECK(shifted_by(1) == std::vector<Values>{{3, 6, 9}, {33, 36, 9}});
    CHECK(shifted_by(2) == std::vector<Values>{{6, 9, 12}, {36, 9, 12}});
    CHECK(shifted_by(0) == std::vector<Values>{{0, 3, 6}, {30, 33, 36}});
  });
}

TEST_CASE("separate borrows that overlap are read before they are written", "[writes]") {
  on_cpu([](const Place&) {
    const auto twice = sn::jit([](const Tensor& out, const Tensor& in) { sn::assign(out, in * 2); });
    std::vector<float> apart(200, 1);
    twice(sn::borrow(apart.data() + 101, {99}), sn::borrow(apart.data(), {99}));
    CHECK(apart.back() == 2);

    std::vector<float> host(100, 1);
    twice(sn::borrow(host.data() + 1, {99}), sn::borrow(host.data(), {99}));
    CHECK(std::ranges::count(host, 2) == 99);
  });
}

TEST_CASE("a computed tensor can be written, and its equals are left alone", "[writes]") {
  const auto writer = [](const Tensors& t) {
    const Tensor y = t[0] + 1;
    const Tensor twin = t[0] + 1;
    const Tensor blank = sn::zeros({3}, float32, t[0].device());
    sn::assign(sn::slice(y, 0, 0, 1), 9);
    sn::assign(sn::slice(blank, 0, 1), sn::slice(y, 0, 0, 2));
    return Tensors{y, twin, blank};
  };
  with_and_without_jit(writer, [](const Writer& write, const Place& place) {
    const Tensors results = write({floats({1, 2, 3}, place)});
    CHECK(values_of(results[0]) == Values{9, 3, 4});
    CHECK(values_of(results[1]) == Values{2, 3, 4});
    CHECK(values_of(results[2]) == Values{0, 9, 3});
  });
}

TEST_CASE("a captured tensor can hold state between calls", "[writes]") {
  on_each_device([](const Place& place) {
    const Tensor total = floats({0}, place);
    const auto add = sn::jit([total](const Tensor& amount) { sn::assign(total, total + amount); });
    for (int amount = 1; amount <= 4; ++amount) add(amount);
    CHECK(total.item<float>() == 10);
  });
}

TEST_CASE("assign copies across devices", "[writes]") {
  on_each_device([](const Place& place) {
    std::vector<float> host{1, 2, 3, 4};
    const Tensor borrowed = sn::borrow(host.data(), {2, 2});
    const Tensor there = sn::empty({2, 2}, float32, place.device);
    sn::assign(there, borrowed);
    sn::assign(borrowed, there * 2);
    sn::synchronize();
    CHECK(host == std::vector<float>{2, 4, 6, 8});
    CHECK(there.to(place.device).data() == there.data());
    CHECK(values_of(sn::transpose(there).to(sn::Device::cpu())) == Values{1, 3, 2, 4});
  });
}

TEST_CASE("assign refuses a target that cannot take the values", "[writes]") {
  on_each_device([](const Place& place) {
    const Tensor x = floats({1, 2, 3, 4, 5, 6}, {2, 3}, place);
    CHECK_ERROR(sn::assign(sn::concat({x, x}), 0), Error, "assign");
    CHECK_ERROR(sn::assign(sn::pad(x, {{1, 1}}), 0), Error, "assign");
    CHECK_ERROR(sn::assign(sn::reshape(sn::transpose(x), {6}), 0), Error, "assign");
    CHECK_ERROR(sn::assign(sn::broadcast_to(x, {2, 2, 3}), sn::zeros({2, 2, 3}, float32, place.device)),
                Error, "assign");
    CHECK_ERROR(sn::assign(1, 2), Error, "assign");
    CHECK_ERROR(sn::assign(x, sn::transpose(x)), ShapeError, "assign", "[2, 3]", "[3, 2]");
    CHECK_ERROR(sn::assign(sn::slice(x, 0, 0, 1), x), ShapeError, "assign", "[1, 3]", "[2, 3]");
    CHECK(values_of(x) == Values{1, 2, 3, 4, 5, 6});
  });
}

TEST_CASE("const memory is never written, even by a plan made for writable memory", "[writes]") {
  on_cpu([](const Place&) {
    std::vector<float> writable{1, 2};
    const std::vector<float> fixed{1, 2};
    const auto clear = sn::jit([](const Tensor& out) { sn::assign(out, 0); });
    clear(sn::borrow(writable.data(), {2}));
    CHECK_THROWS_AS(clear(sn::borrow(fixed.data(), {2})), sn::ValueError);
    CHECK_THROWS_AS(sn::assign(sn::flip(sn::borrow(fixed.data(), {2})), 0), sn::ValueError);
    CHECK(fixed == std::vector<float>{1, 2});
  });
}

TEST_CASE("threads may write their own slices of one tensor", "[writes]") {
  on_cpu([](const Place& place) {
    const Tensor all = sn::tensor(std::vector<int>(64, 0));
    std::vector<std::jthread> threads;
    for (const Tensor& part : sn::split(all, 4)) {
      threads.emplace_back([part, &place] {
        const sn::ContextScope scope{sn::Context(place.options)};
        for (int turn = 0; turn < 2000; ++turn) sn::assign(part, part * 1 + 1);
      });
    }
    threads.clear();
    CHECK(all.to_vector<int>() == std::vector<int>(64, 2000));
  });
}

TEST_CASE("memory that a jit function borrows may overlap its arguments", "[writes]") {
  on_cpu([](const Place&) {
    std::vector<int> values(200);
    std::iota(values.begin(), values.end(), 0);
    const std::vector<int> reversed(values.rbegin(), values.rend());
    const auto reverse =
        sn::jit([&](const Tensor& x) { sn::assign(sn::borrow(values.data(), {200}), sn::flip(x)); });
    reverse(sn::borrow(values.data(), {200}));
    CHECK(values == reversed);
  });
}

TEST_CASE("a jit function may write one field of an array of structs and read another", "[writes]") {
  on_cpu([](const Place&) {
    struct Particle {
      float position;
      int steps;
    };
    std::vector<Particle> particles{{0.5F, 1}, {1.5F, 2}, {2.5F, 3}};
    const auto move = sn::jit([](const Tensor& x, const Tensor& steps) { sn::assign(x, x + steps); });
    move(sn::borrow(&particles[0].position, {3}, {2}), sn::borrow(&particles[0].steps, {3}, {2}));
    CHECK(particles[2].position == 5.5F);
    CHECK(particles[2].steps == 3);
  });
}

TEST_CASE("each call starts from a fresh copy of a jit function's own array", "[writes]") {
  on_cpu([](const Place&) {
    const auto fill = sn::jit([](const Tensor& x) {
      Tensor own = sn::zeros({4});
      sn::assign(sn::slice(own, 0, 0, 2), 1);
      CHECK(own.to_vector<float>() == std::vector<float>{1, 1, 0, 0});
      const Tensor rest = sn::slice(own, 0, 2, 4);
      sn::assign(rest, rest + x);
      return own;
    });
    for (int call = 0; call < 2; ++call)
      CHECK(fill(sn::tensor({5.0F, 6.0F})).to_vector<float>() == std::vector<float>{1, 1, 5, 6});
  });
}

TEST_CASE("every owner outlives the write that reads its memory", "[writes]") {
  on_cpu([](const Place&) {
    std::vector<float> values{1, 2};
    std::shared_ptr<const void> owner(values.data(), [](float* data) { data[0] = data[1] = -100; });
    const Tensor plain = sn::borrow(values.data(), {2}) * 1;
    Tensor source = plain + sn::borrow(values.data(), {2}, {.owner = std::move(owner)});
    const Tensor out = sn::empty({2});
    sn::assign(out, std::move(source));
    CHECK(out.to_vector<float>() == std::vector<float>{2, 4});
    CHECK(values[0] == -100);
  });
}

TEST_CASE("a result that fills an unread argument is computed there, with no temporary", "[writes]") {
  const auto f = sn::jit(
      [](const Tensor& x, const Tensor& i, const Tensor& counts, const Tensor& doubled, const Tensor& again) {
        const Tensor added = sn::index_add(x, i, 1);
        sn::assign(counts, added);
        sn::assign(doubled, sn::flip(added) * 2);
        sn::assign(again, added);
      });
  on_each_device([&](const Place& place) {
    const Tensor x = sn::tensor({1, 2, 3}).to(place.device), i = sn::tensor({2, 2, 0}).to(place.device);
    const auto fresh = [&] { return sn::empty({3}, x.dtype(), place.device); };
    const Tensor counts = fresh(), doubled = fresh(), again = fresh();
    CHECK(f.explain(x, i, counts, doubled, again).temporary_bytes == 0);
    f(x, i, counts, doubled, again);
    CHECK(values_of(sn::stack({x, counts, doubled, again})) == Values{1, 2, 3, 2, 2, 5, 10, 4, 4, 2, 2, 5});
    f(x, i, i, doubled, x);
    CHECK(values_of(sn::stack({x, i, doubled})) == Values{2, 2, 5, 2, 2, 5, 10, 4, 4});
  });
}

TEST_CASE("on the CPU, elements may lie at any address", "[writes]") {
  on_each_place([](const Place& place) {
    if (place.is_gpu()) return;
    std::vector<float> values(1001);
    std::iota(values.begin(), values.end(), 0.0F);
    std::vector<char> file(4 * values.size() + 8);
    std::memcpy(&file[1], values.data(), 4 * values.size());
    const auto at = [&](int byte) { return sn::borrow(static_cast<void*>(&file[byte]), float32, {1001}); };
    const auto update = sn::jit([](const Tensor& x, const Tensor& y) { sn::assign(x, x + sn::flip(y)); });
    CHECK(sn::sum(sn::take(at(1), sn::tensor({7, -1}))).item<float>() == 1007);
    update(at(1), at(1));
    CHECK(values_of(at(1)) == Values(1001, 1000));
    CHECK_ERROR(update(at(1), at(2)), ValueError, "jit", "whole number of elements");
  });
}

TEST_CASE("a loop's lazy state is not recomputed from its start on every turn", "[writes]") {
  on_cpu([](const Place&) {
    const int form = GENERATE(0, 1, 2);
    const Tensor out = sn::empty({8});
    Tensor x = sn::zeros({8});
    std::vector<Tensor> history;
    const std::int64_t plans = sn::stats().plans;
    for (int turn = 0; turn < 100; ++turn) {
      const Tensor previous = std::exchange(x, x + 1);
      if (form == 0) sn::assign(out, x);
      if (form == 1) REQUIRE(sn::max(x - previous).item<float>() == 1);
      if (form == 2) REQUIRE(sn::sum(history.emplace_back(x)).item<float>() == 8.0F * float(turn + 1));
    }
    CAPTURE(form);
    CHECK(sn::stats().plans - plans <= 12);
    CHECK(x.to_vector<float>() == std::vector<float>(8, 100));
  });
}

TEST_CASE("explain shows the store of a loop's state on the turns that make it", "[writes]") {
  on_cpu([](const Place&) {
    Tensor x = sn::zeros({8});
    int stores = 0;
    for (int turn = 0; turn < 12; ++turn) {
      x = x + 1;
      const Tensor total = sn::sum(x);
      const std::int64_t foretold = sn::explain(total).kernels.at(0).bytes_written;
      sn::eval(total);
      const bool is_stored = sn::explain(x).kernels.empty();
      CHECK(foretold == (is_stored ? 36 : 4));
      stores += is_stored ? 1 : 0;
    }
    CHECK(stores == 3);
  });
}

}  // namespace
}  // namespace test
