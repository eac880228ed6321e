// Matrix products and contractions, against Eigen. Elements are small whole numbers, so that the order of a
// sum cannot show.
#include "test/eigen/agree.hpp"

#include <unsupported/Eigen/CXX11/Tensor>

#include <random>

using Eigen::Index;
using Eigen::MatrixXf;
using sn::fused;
using test::always_fused;
using test::check_same;
using test::cost_of;

namespace {

// It lets zeros differ in sign.
constexpr double exact = 1e-30;

template <class T, int Order>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Order>;
template <std::size_t N>
using Pairs = Eigen::array<Eigen::IndexPair<int>, N>;

template <class Plain>
Plain whole(Plain plain) {
  for (Index i = 0; i < plain.size(); ++i)
    plain.data()[i] = static_cast<typename Plain::Scalar>(std::floor(test::next_random(-3, 4)));
  return plain;
}

// How many of sinter's products the expression has.
std::int64_t products_in(const auto& expression) {
  std::int64_t count = 0;
  for (const auto& kernel : explain(sn::lazy(expression, always_fused)).kernels)
    count += std::ranges::count(kernel.operators, "matmul");
  return count;
}

// Whether one kernel makes the result, straight from the arrays.
template <class Result>
bool is_one_kernel(Result result, const auto& expression) {
  return cost_of([&] { fused(result, always_fused) = expression; }).launches == 1;
}

template <class E>
void check_contraction(const E& expression) {
  constexpr int order = Eigen::internal::traits<E>::Layout;
  using Result = Eigen::Tensor<std::remove_const_t<typename E::Scalar>, E::NumDimensions, order>;
  const Result want = expression;
  Result got;
  fused(got, always_fused) = expression;
  check_same(got, want, exact);
}

}  // namespace

#define EXACT(...) test::check_agrees<Order>(#__VA_ARGS__, __VA_ARGS__, exact)

IN_BOTH_ORDERS("Products of matrices, views and vectors") {
  test::on_cpu([](const test::Place&) {
    using M = Matrix<float, Order>;
    const M a = whole(M(37, 29)), b = whole(M(29, 43)), c = whole(M(37, 43));
    const MatrixXf other = whole(MatrixXf(43, 29));
    const Eigen::VectorXf v = whole(Eigen::VectorXf(29));
    const Eigen::Map<const MatrixXf, 0, Eigen::Stride<Eigen::Dynamic, 2>> spaced(c.data(), 29, 20, {61, 2});
    EXACT(a * b + c);
    EXACT(a * other.transpose() - (other * a.transpose()).transpose() * 3);
    EXACT(a.block(3, 2, 20, 25) * spaced.topRows(25));
    EXACT(a * v + (v.transpose() * a.transpose()).transpose());
    EXACT(v * v.transpose());
    EXACT(v.transpose() * v);
    EXACT(2 * a * (b * 0.25F) + -a * (3 * other).transpose());
    EXACT((2 * a).lazyProduct(b).block(1, 2, 30, 31));
    EXACT(a.cwiseAbs() * (b + other.transpose()) * other);
    EXACT((a * b).colwise().maxCoeff());
    EXACT(a.leftCols(0) * b.topRows(0) + c);
    EXACT(a.topRows(0) * b);
    CHECK(products_in(a * b + a.lazyProduct(other.transpose())) == 2);
    CHECK(products_in(a * b + a * b) == 1);
  });
}

TEMPLATE_TEST_CASE("Products of other scalars", "", double, int, Eigen::half) {
  test::on_cpu([](const test::Place&) {
    constexpr int Order = Eigen::ColMajor;  // NOLINT(readability-identifier-naming)
    using M = Matrix<TestType, Order>;
    const M a = whole(M(21, 18)), b = whole(M(18, 35));
    EXACT(TestType(2) * a * b);
  });
}

IN_BOTH_ORDERS("What follows a product is done by its kernel") {
  test::on_cpu([](const test::Place&) {
    using M = Matrix<float, Order>;
    const M x = whole(M(70, 48)), w = whole(M(90, 50)), skip = whole(M(70, 90));
    const Eigen::RowVectorXf bias = whole(Eigen::RowVectorXf(90));
    const auto layer = ((0.5F * x * w.leftCols(48).transpose()).rowwise() + bias).cwiseMax(0) + skip;
    EXACT(layer);
    CHECK(products_in(layer) == 1);
    CHECK(is_one_kernel(M(), layer));
  });
}

IN_BOTH_ORDERS("A product sees the old values of its target") {
  test::on_both_sides([](const sn::EigenOptions& options) {
    using M = Matrix<float, Order>;
    const M old = whole(M(40, 40)), b = whole(M(40, 40));
    const auto check = [&](auto statement) {
      M want = old, got = old;
      statement(want, old, [](auto&& target) -> auto&& { return target; });
      statement(got, got, [&](auto&& target) { return fused(target, options); });
      check_same(got, want, exact);
    };
    check([&](M& to, const M& x, auto left) { left(to) = x * b; });
    check([&](M& to, const M& /*x*/, auto left) { left(to) *= b.leftCols(7); });
    check([&](M& to, const M& x, auto left) { left(to) = (x * x.transpose()).cwiseAbs() + x; });
    check([&](M& to, const M& x, auto left) { left(to) = b * b + x + b * b.transpose(); });
    check([&](M& to, const M& x, auto left) { left(to) = b.lazyProduct(x); });
    check([&](M& to, const M& x, auto left) { left(to.noalias()) -= 2 * b * x; });
    check([&](M& to, const M& /*x*/, auto left) { left(to.noalias()) = b.topRows(9) * b; });
    for (const int row : {0, 5, 20})
      check(
          [&](M& to, const M& x, auto left) { left(to.middleRows(row, 20).noalias()) += x.topRows(20) * b; });
  });
}

TEST_CASE("Small and fixed-size products go to Eigen, and large ones do not") {
  test::on_cpu([](const test::Place&) {
    const MatrixXf small = whole(MatrixXf(24, 24)), large = whole(MatrixXf(200, 200));
    MatrixXf y;
    CHECK(cost_of([&] { fused(y) = small * small; }).launches == 0);
    CHECK(cost_of([&] { fused(y) = large * large.col(0); }).launches == 0);
    CHECK(cost_of([&] { fused(y) = large * large; }).launches > 0);
    check_same<MatrixXf>(y, large * large, exact);

    const Eigen::Matrix4f old = whole(Eigen::Matrix4f());
    Eigen::Matrix4f m = old;
    CHECK(cost_of([&] { fused(m, {.min_size = 1}) = m * m; }).launches == 0);
    check_same<Eigen::Matrix4f>(m, old * old, exact);
  });
}

TEST_CASE("Eigen evaluates a product with a special matrix, and sinter the one around it") {
  test::on_both_sides(
      [](const sn::EigenOptions& options) {
        const MatrixXf a = whole(MatrixXf(12, 12));
        MatrixXf y = a;
        fused(y, options) = y.triangularView<Eigen::Upper>() * a * y + a.col(0).asDiagonal() * y;
        check_same<MatrixXf>(y, a.triangularView<Eigen::Upper>() * a * a + a.col(0).asDiagonal() * a, exact);
      },
      test::fused_with_fallback);
}

IN_BOTH_ORDERS("Contractions over any pairs of axes") {
  test::on_cpu([](const test::Place&) {
    using Cube = Eigen::Tensor<float, 3, Order>;
    std::mt19937 random(Order);
    const auto trial = [&]<std::size_t Count>(Pairs<Count> pairs) {
      std::array<Index, 3> left{}, right{};
      std::array<int, 3> left_axes{0, 1, 2}, right_axes{0, 1, 2};
      for (auto* shape : {&left, &right}) std::ranges::generate(*shape, [&] { return 1 + random() % 6; });
      for (auto* axes : {&left_axes, &right_axes}) std::ranges::shuffle(*axes, random);
      if constexpr (Count > 0) {
        for (std::size_t i = 0; i < Count; ++i) {
          pairs[i] = {left_axes[i], right_axes[i]};
          right[right_axes[i]] = left[left_axes[i]];
        }
      }
      const Cube a = whole(Cube(left)), b = whole(Cube(right));
      check_contraction(a.contract(b, pairs));
    };
    trial(Pairs<0>());
    for (int i = 0; i < 8; ++i) trial(Pairs<1>()), trial(Pairs<2>()), trial(Pairs<3>());
  });
}

IN_BOTH_ORDERS("A contraction reads its operands in place, and fuses with what follows") {
  test::on_cpu([](const test::Place&) {
    using Cube = Eigen::Tensor<float, 3, Order>;
    using Sheet = Eigen::Tensor<float, 2, Order>;
    const Cube a = whole(Cube(20, 24, 18));
    const Sheet b = whole(Sheet(33, 24));
    const auto middle = (a.contract(b, Pairs<1>{{{1, 1}}}) * 0.5F).abs();
    check_contraction(middle);
    CHECK(products_in(middle) == 1);
    CHECK(is_one_kernel(Cube(), middle));
    const auto reversed = b.reverse(Eigen::array<bool, 2>{true, true});
    check_contraction(reversed.contract(a.chip(3, 2).square(), Pairs<1>{{{1, 1}}}));
  });
}

TEST_CASE("A contraction may overwrite its operand, and its axes are checked") {
  test::on_both_sides([](const sn::EigenOptions& options) {
    using Sheet = Eigen::Tensor<float, 2>;
    const Sheet old = whole(Sheet(30, 30)), narrow = whole(Sheet(30, 4));
    const Pairs<1> inner{{{1, 0}}};
    Sheet x = old;
    x.device(sn::EigenDevice{.options = options}) = x.contract(x, inner);
    check_same<Sheet>(x, old.contract(old, inner), exact);

    const auto refuses = test::check_throws<sn::ShapeError>;
    refuses([&] { fused(x, options) = narrow.contract(old, inner); }, "got [30, 30] for shape [30, 4]");
    refuses([&] { fused(x, options) = old.contract(old, Pairs<1>{{{0, 2}}}); }, "each axis must exist");
  });
}
