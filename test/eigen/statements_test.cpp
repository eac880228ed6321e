// What a statement means and costs: resizing, aliasing, keys, the fallback, batches, and ways in and out.
#include "test/eigen/agree.hpp"
#include "test/support/allocations.hpp"

#include <complex>
#include <thread>

using Eigen::ArrayXf;
using Eigen::ArrayXXf;
using Eigen::MatrixXf;
using sn::fused;
using test::always_fused;
using test::check_same;
using test::check_throws;
using test::cost_of;
using test::random;

IN_BOTH_ORDERS("Compound assignments mean what they do in Eigen") {
  test::on_both_sides([](const sn::EigenOptions& options) {
    using A = test::Table<float, Order>;
    const A x = random(A(7, 9), 1, 2);
    A want = random(A(7, 9)), got = want;
    want += x, fused(got, options) += x;
    want *= x, fused(got, options) *= x;
    want -= 3, fused(got, options) -= 3;
    want /= x, fused(got, options) /= x;
    want.matrix() -= x.matrix(), fused(got.matrix(), options) -= x.matrix();
    want.matrix() *= 0.3F, fused(got.matrix(), options) *= 0.3F;
    want.block(1, 2, 3, 4) = 5, fused(got.block(1, 2, 3, 4), options) = 5;
    want.rowwise() += x.row(1), fused(got.rowwise(), options) += x.row(1);
    want.colwise() /= x.col(1), fused(got.colwise(), options) /= x.col(1);
    want.reverse() += x, fused(got.reverse(), options) += x;
    check_same(got, want);
  });
}

TEST_CASE("A target is resized as Eigen would, or refused") {
  test::on_both_sides([](const sn::EigenOptions& options) {
    const ArrayXXf x = random(ArrayXXf(4, 6));
    MatrixXf m;
    fused(m.array(), options) = x;
    check_same<MatrixXf>(m, x);
    fused(m.transpose(), options) = x.matrix();
    check_same<MatrixXf>(m, x.transpose());
    ArrayXf column;
    fused(column, options) = x.row(1);
    check_same<ArrayXf>(column, x.row(1));

    Eigen::Array33f fixed;
    const auto refuses = check_throws<sn::ShapeError>;
    refuses([&] { fused(fixed, options) = x; }, "got [4, 6] for shape [3, 3]");
    refuses([&] { fused(column, options) = x; }, "got [4, 6] for shape [6, 1]");
    refuses([&] { fused(m.leftCols(2), options) = x; }, "got [4, 6] for shape [6, 2]");
    refuses([&] { fused(m, options) += x.matrix(); }, "got [4, 6] for shape [6, 4]");
  });
}

IN_BOTH_ORDERS("The right side sees the old values") {
  test::on_both_sides([](const sn::EigenOptions& options) {
    using A = test::Table<float, Order>;
    const A old = random(A(12, 12));
    const auto check = [&](auto statement) {
      A want = old, got = old;
      statement(want, old, [](auto&& target) -> auto&& { return target; });
      statement(got, got, [&](auto&& target) { return fused(target, options); });
      check_same(got, want);
    };
    check([](A& to, const A& x, auto left) { left(to) = x + x.transpose(); });
    check([](A& to, const A& x, auto left) { left(to) = x.reverse(); });
    check([](A& to, const A& x, auto left) { left(to.reverse()) = x; });
    check([](A& to, const A& x, auto left) { left(to.rowwise()) -= x.row(0); });
    check([](A& to, const A& x, auto left) { left(to) = x.colwise() - x.rowwise().maxCoeff(); });
    check([](A& to, const A& x, auto left) { left(to) = x.replicate(2, 1); });
    check([](A& to, const A& x, auto left) {
      left(to.row(0)) = (x.colwise() + x.row(0).abs().transpose()).colwise().maxCoeff();
    });
    for (const int row : {0, 1, 5, 6})
      for (const int column : {0, 1, 5, 6})
        check([&](A& to, const A& x, auto left) { left(to.block(row, column, 6, 6)) = x.block(1, 0, 6, 6); });
    check([](A& to, const A& x, auto left) { left(to) = x.block(2, 3, 4, 5); });
  });
}

TEST_CASE("Small and fixed-size statements go to Eigen, and large ones do not") {
  test::on_cpu([](const test::Place&) {
    const ArrayXf small = ArrayXf::Ones(64), large = ArrayXf::Ones(1 << 20);
    ArrayXf y = small;
    const std::int64_t allocations = test::allocations();
    fused(y) += small;
    CHECK(test::allocations() == allocations);
    CHECK(cost_of([&] { fused(y) += small; }).launches == 0);
    CHECK(cost_of([&] { fused(y) = large + 1; }).launches == 1);

    Eigen::Matrix2d m{{1, 2}, {4, 8}};
    CHECK(cost_of([&] { fused(m, {.min_size = 1}) += m.transpose(); }).launches == 0);
    CHECK(cost_of([&] { fused(m, always_fused) += m.transpose(); }).launches > 0);
    CHECK(m == Eigen::Matrix2d{{4, 12}, {12, 32}});
    fused(m) = (m.col(0) * m.row(0)).cwiseAbs();
    CHECK(m == Eigen::Matrix2d{{16, 48}, {48, 144}});
  });
}

TEST_CASE("A warm statement plans nothing and allocates nothing, whatever its numbers") {
  test::on_cpu([](const test::Place&) {
    const ArrayXf a = random(ArrayXf(100)), b = random(ArrayXf(100));
    ArrayXf y(100);
    const auto run = [&](const ArrayXf& first, float s, const ArrayXf& second, float t) {
      const auto e = first * s - second * t + 2;
      const sn::Stats cost = cost_of([&] { fused(y, always_fused) = e; });
      check_same<ArrayXf>(y, e);
      const std::int64_t allocations = test::allocations();
      fused(y, always_fused) = e;
      CHECK((test::allocations() == allocations || !is_available(sn::CpuIsa::portable)));
      return cost.plans;
    };
    CHECK(run(a, 2, b, 2) == 1);
    for (const float s : {0.0F, 1.0F, 2.0F, 3.0F}) CHECK(run(b, s, a, 3) == 0);
    // The two products are one only while their arrays and their numbers are the same.
    CHECK(run(a, 5, a, 5) == 1);
    CHECK(run(a, 5, a, 6) == 1);
    CHECK(run(b, 7, b, 7) + run(b, 0, b, -0.0F) == 0);
  });
}

IN_BOTH_ORDERS("A subexpression that is used twice is computed once") {
  test::on_cpu([](const test::Place&) {
    using A = test::Table<float, Order>;
    const A x = random(A(70, 90));
    const auto e = ((x.colwise() - x.rowwise().maxCoeff()) * 0.5F).exp();
    const auto softmax = e.colwise() / e.rowwise().sum();
    CHECK(cost_of([&] { CLOSE(softmax); }).launches == 1);
    const sn::Explanation plan = explain(sn::lazy(softmax));
    CHECK(std::ranges::count(plan.kernels.at(0).operators, "exp") == 1);

    // Without fusion each operator is a kernel, so these count the operators of an assignment.
    const sn::ContextScope unfused(sn::Context({.fuse = false, .cpu_isa = sn::CpuIsa::interpreter}));
    const auto once = (x * 0.5F).exp(), other = (x * 0.25F).exp();
    A y;
    CHECK(cost_of([&] { fused(y, always_fused) = once + once; }).launches + 2 <=
          cost_of([&] { fused(y, always_fused) = once + other; }).launches);
  });
}

TEST_CASE("Eigen evaluates what cannot be translated, unless that is forbidden") {
  const ArrayXXf x = random(ArrayXXf(6, 6));
  const auto thrice = [](float value) { return 3 * value; };
  const Eigen::ArrayXXcf z = x.cast<std::complex<float>>();
  test::on_both_sides(
      [&](const sn::EigenOptions& options) {
        ArrayXXf y = x;
        fused(y, options) = y.transpose().unaryExpr(thrice) + y + z.abs();
        check_same<ArrayXXf>(y, 3 * x.transpose() + x + x.abs());

        MatrixXf m = x;
        fused(m, options) *= m;
        fused(m, options) += m * x.matrix();
        fused(m, options) -= m.triangularView<Eigen::Lower>();
        const MatrixXf square = x.matrix() * x.matrix();
        check_same<MatrixXf>(m, (square + square * x.matrix()).triangularView<Eigen::StrictlyUpper>(), 1e-5);

#if !EIGEN_VERSION_AT_LEAST(5, 0, 0)  // which computes both choices
        // Only the chosen elements reach the function.
        const auto checked = [](float value) {
          return value > 0 ? value : throw std::domain_error("negative");
        };
        fused(y, options) = (x > 0).select(x.unaryExpr(checked), 0) + 1;
        check_same<ArrayXXf>(y, x.max(0) + 1);
#endif

        y = x;
        fused(y, options) =
            ArrayXXf::NullaryExpr(6, 6, [&](Eigen::Index i, Eigen::Index j) { return y(j, i); });
        check_same<ArrayXXf>(y, x.transpose());
      },
      test::fused_with_fallback);

  ArrayXXf y;
  Eigen::ArrayXXcf w;
  const auto refuses = check_throws<sn::ValueError>;
  refuses([&] { fused(y, {.fallback = false}) = x.unaryExpr(thrice) + 1; }, "lambda");
  refuses([&] { fused(y, always_fused) = x.matrix() * x.matrix().col(0).asDiagonal(); }, "Eigen::Product<");
  refuses([&] { fused(w, always_fused) = z; }, "std::complex<float>");
  refuses([&] { sn::lazy(z.abs(), always_fused); }, "std::complex<float>");
}

TEST_CASE("The log names what Eigen evaluated, and the statements that never ran") {
  const MatrixXf x = random(MatrixXf(6, 6));
  MatrixXf y;
  const auto logged = [](const std::function<void()>& work) {
    const auto text = std::make_shared<std::string>();
    sn::set_log_sink([text](sn::LogLevel, std::string_view message) { *text += message; });
    work();
    sn::set_log_sink({});
    return *text;
  };
  test::on_both_sides(
      [&](const sn::EigenOptions& options) {
        CHECK(logged([&] {
                fused(y, options) = x + x.triangularView<Eigen::Lower>() * x;
              }).find("Eigen for Eigen::Product<") != std::string::npos);
      },
      test::fused_with_fallback);
  CHECK(logged([&] { sn::EigenBatch{always_fused}(y) = x; }).starts_with("dropped 1 "));
}

TEST_CASE("A batch means what its statements do in sequence") {
  const auto program = [](ArrayXXf& a, ArrayXXf& b, ArrayXXf& c, auto&& left) {
    left(b) = a * 2;
    left(a) += b;
    left(c) = a * 2;
    left(b) = a.replicate(1, 2);
    left(c) -= b.rightCols(8);
    left(b.topRows(2)) *= 3;
    left(a) = b.unaryExpr([](float value) { return value + 1; }) - b * b;
    left(c) += ArrayXXf(ArrayXXf::Ones(5, 8));
    left(b) = c;
  };
  test::on_both_sides(
      [&](const sn::EigenOptions& options) {
        sn::EigenBatch batch(options);
        for (const bool is_warm : {false, true}) {
          std::array<ArrayXXf, 3> want{random(ArrayXXf(5, 8))}, got = want;
          program(want[0], want[1], want[2], [](auto&& target) -> auto&& { return target; });
          const sn::Stats cost = cost_of([&] {
            program(got[0], got[1], got[2], batch);
            batch.run();
          });
          for (const int i : {0, 1, 2}) check_same(got[i], want[i]);
          if (is_warm) CHECK(cost.plans == 0);
        }
      },
      test::fused_with_fallback);
}

TEST_CASE("A batch is one kernel, may be long, and runs only when told to") {
  test::on_cpu([](const test::Place&) {
    ArrayXf a = ArrayXf::Zero(50), b = a;
    sn::EigenBatch batch(always_fused);
    const auto step = [&] {
      batch(a) += 1;
      batch(b) += a;
    };
    CHECK(cost_of(step).launches == 0);
    CHECK(cost_of([&] { batch.run(); }).launches == 1);
    for (int i = 1; i < 300; ++i) step();
    batch.run();
    CHECK((b == 150 * 301).all());

    {
      sn::EigenBatch dropped(always_fused);
      dropped(a) += 1;
    }
    Eigen::ArrayXi zeros = Eigen::ArrayXi::Zero(50);
    batch(zeros) /= zeros;
    check_throws<sn::ValueError>([&] { batch.run(); }, "divided by zero");
    CHECK(cost_of([&] { batch.run(); }).launches == 0);
    CHECK((a == 300).all());
  });
}

IN_BOTH_ORDERS("Expressions enter lazy graphs, and results are mapped without a copy") {
  test::on_cpu([](const test::Place&) {
    using A = test::Table<float, Order>;
    A x = random(A(5, 8));
    const sn::Tensor result = sn::lazy(x.transpose() * 2) + 1;
    x += 1;
    const auto map = sn::eigen_map<A>(result);
    CHECK(map.data() == result.data<float>());
    check_same<A>(map, x.transpose() * 2 + 1);

    const sn::Tensor whole = sn::lazy(x), row = sn::lazy(x.row(2)), backwards = flip(row);
    CHECK(row.shape() == sn::Shape{8});
    CHECK(sn::eigen_map<A, Eigen::Stride<0, 0>>(whole).data() == x.data());
    check_same<ArrayXf>(sn::eigen_map<ArrayXf>(backwards), x.row(2).reverse());

    check_throws<sn::ValueError>([&] { assign(whole, 0); }, "const");
    check_throws<sn::ValueError>([&] { sn::eigen_map<A, Eigen::Stride<0, 0>>(result); }, "needs strides");
    check_throws<sn::DTypeError>([&] { sn::eigen_map<Eigen::ArrayXXd>(result); }, "holds float64");
    check_throws<sn::ShapeError>([&] { sn::eigen_map<ArrayXf>(result); }, "[-1, 1]");
  });
}

TEST_CASE("Threads share a statement's plans, and a jit function cannot hold one") {
  test::on_cpu([](const test::Place&) {
    const sn::Context context = sn::Context::current();
    std::array<ArrayXf, 4> sums;
    const auto count = [&](ArrayXf& sum) {
      const sn::ContextScope scope(context);
      sum.setZero(77);
      for (int i = 0; i < 100; ++i) fused(sum, always_fused) += i;
    };
    const sn::Stats cost = cost_of([&] {
      std::vector<std::jthread> threads;
      for (ArrayXf& sum : sums) threads.emplace_back(count, std::ref(sum));
    });
    CHECK(cost.plans == 1);
    for (const ArrayXf& sum : sums) CHECK((sum == 4950).all());
    check_throws<sn::TraceError>(sn::jit([&] { count(sums[0]); }), "use lazy()");
  });
}
