// With `background`, Eigen runs a statement until its kernels are there.
#include "test/eigen/agree.hpp"
#include "test/support/gate.hpp"

#include <unsupported/Eigen/CXX11/Tensor>

using Eigen::ArrayXf;
using Eigen::ArrayXXf;
using sn::fused;
using test::check_same;
using test::cost_of;
using test::random;

namespace {

constexpr sn::EigenOptions background{.min_size = 0, .background = true};

// `round` runs some statements and checks their results. Gives its launches once it is fused.
std::int64_t check_both_phases(const std::function<void()>& round) {
  test::Gate gate;
  const sn::Stats early = cost_of([&] {
    round();
    round();
  });
  CHECK(early.launches == 0);
  gate.open_and_finish();
  const sn::Stats late = cost_of(round);
  CHECK(late.plans + late.compiles == 0);
  return late.launches;
}

}  // namespace

TEST_CASE("Eigen runs a statement until its kernel is there, and keeps to the rule for overlaps") {
  const ArrayXXf x = random(ArrayXXf(6, 6));
  CHECK(check_both_phases([&] {
          ArrayXXf got = x;
          fused(got, background) += x * 2;
          check_same(got, ArrayXXf(x + x * 2));
        }) == 1);
  CHECK(check_both_phases([&] {
          ArrayXXf got = x;
          fused(got, background) = got - got.transpose();
          check_same(got, ArrayXXf(x - x.transpose()));
        }) >= 1);
}

TEST_CASE("A target is resized in both phases") {
  const ArrayXXf x = random(ArrayXXf(4, 6));
  CHECK(check_both_phases([&] {
          ArrayXXf empty, shrunk = x, turned = x;
          fused(empty, background) = x + 1;
          fused(shrunk, background) = shrunk.topRows(2) + 1;
          fused(turned, background) = turned.transpose() + 1;
          check_same(empty, ArrayXXf(x + 1));
          check_same(shrunk, ArrayXXf(x.topRows(2) + 1));
          check_same(turned, ArrayXXf(x.transpose() + 1));
        }) >= 3);
}

TEST_CASE("A large new target is ready wherever it is allocated") {
  const ArrayXf x = ArrayXf::Constant(1 << 20, 3);
  CHECK(check_both_phases([&] {
          ArrayXf got;
          fused(got, {.background = true}) = x * x;
          CHECK((got == 9).all());
        }) == 1);
}

TEST_CASE("What cannot be translated is evaluated once in each phase") {
  const ArrayXf x = random(ArrayXf(9));
  const auto statement = [&] {
    int calls = 0;
    ArrayXf got(9);
    fused(got, background) = x + x.unaryExpr([&](float value) { return ++calls, value; });
    CHECK(calls == 9);
    check_same(got, ArrayXf(x + x));
  };
  CHECK(check_both_phases(statement) == 1);
}

TEST_CASE("A Tensor statement runs in both phases") {
  Eigen::Tensor<float, 2> x(3, 4);
  x.setConstant(2);
  CHECK(check_both_phases([&] {
          Eigen::Tensor<float, 1> got(3), resized;
          got.device(sn::EigenDevice{.options = background}) = x.sum(Eigen::array<int, 1>{1});
          fused(resized, background) = got * got;
          CHECK(resized.size() == 3);
          CHECK(resized(2) == 64);
        }) == 2);
}

TEST_CASE("A batch is one kernel once it is ready") {
  const ArrayXf x = random(ArrayXf(10));
  CHECK(check_both_phases([&] {
          ArrayXf sum = x, square;
          sn::EigenBatch batch(background);
          batch(sum) += x;
          batch(square) = sum * sum;
          batch(sum) -= square;
          batch.run();
          check_same(sum, ArrayXf((x + x) - (x + x) * (x + x)));
        }) == 1);
}

TEST_CASE("An error in the background is thrown by the next statement") {
  const sn::ContextScope scope(sn::Context({.schedule = [](const sn::KernelReport&) { return "nonsense"; }}));
  const ArrayXf x = random(ArrayXf(5));
  ArrayXf got(5);
  const auto statement = [&] { fused(got, background) = -x; };
  // The first may already find that the work has failed.
  CHECK_THROWS_AS((statement(), sn::finish_preparing(), statement()), sn::ValueError);
  CHECK_THROWS_AS(statement(), sn::ValueError);
}
