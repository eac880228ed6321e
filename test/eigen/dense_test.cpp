// Each operation on Array and Matrix, against Eigen. Operations share statements where an error in one cannot
// hide, since each statement takes a while to compile.
#include "test/eigen/agree.hpp"

#include <unsupported/Eigen/SpecialFunctions>

using Eigen::Dynamic;
using test::random;
using test::Table;

namespace {

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float no_number = std::numeric_limits<float>::quiet_NaN();

template <class T, int Order>
Table<T, Order> row_of(std::initializer_list<T> values) {
  Table<T, Order> row(1, values.size());
  std::ranges::copy(values, row.data());
  return row;
}

}  // namespace

IN_BOTH_ORDERS("Eigen's float functions") {
  test::on_cpu([](const test::Place&) {
    using A = Table<float, Order>;
    const A x = random(A(13, 19)), y = random(A(13, 19));
    const A positive = random(A(13, 19), 1, 4), unit = random(A(13, 19), -0.95, 0.95);
    SAME(-x * 1.5F + y / positive - 3.0F / positive);
    SAME(x.abs() + y.abs2() * x.square() - y.cube() * positive.inverse() + x.absolute_difference(y));
    SAME(x.sign() + x.floor() * 3 + y.ceil() * 17 + (x * 9).rint() * 101);
    SAME(x.min(y) + x.max(0.5F));
    CLOSE(positive.sqrt() + positive.rsqrt() + x.exp() + y.expm1() + x.logistic());
    CLOSE(positive.log() + positive.log1p() + positive.log2() + positive.log10());
    CLOSE(x.sin() + y.cos() + unit.tan() + unit.asin() * 2 + unit.acos() + x.atan());
    CLOSE(x.sinh() + y.cosh() + x.tanh() + y.erf());
    CLOSE(x.asinh() + positive.acosh() + unit.atanh());
    CLOSE(positive.pow(x) + x.pow(A::Constant(13, 19, 2)));
    SAME(((x < y) && (x >= 0)) || ((x > 1) != !(y <= 1)));
    SAME((x.floor() == y.floor()).select(x, (x.ceil() != 1).select(2.0F, y)));
    SAME((x * 9).template cast<int>().template cast<double>() + (x > 0).template cast<double>());
    CLOSE(x + Eigen::MatrixXf::Identity(13, 19).array() + A::Constant(13, 19, 3) +
          Eigen::ArrayXf::LinSpaced(13, -4, 1).replicate(1, 19));
  });
}

IN_BOTH_ORDERS("Eigen's views and broadcasts") {
  test::on_cpu([](const test::Place&) {
    using A = Table<float, Order>;
    const A x = random(A(12, 18)), y = random(A(12, 18));
    const Table<float, Order == Eigen::ColMajor ? Eigen::RowMajor : Eigen::ColMajor> other = y;
    const Eigen::ArrayXf column = random(Eigen::ArrayXf(12));
    const auto sum = x + y;
    SAME(x - other);
    SAME(x.block(1, 2, 5, 7) * y.transpose().bottomRightCorner(5, 7) + sum.block(3, 1, 5, 7));
    SAME(sum.transpose());
    SAME(x.reverse() + sum.colwise().reverse() * y.rowwise().reverse());
    SAME(x.col(3) + sum.col(4) * y.matrix().diagonal().array());
    SAME((x.colwise() - column).rowwise() * y.row(2));
    SAME(sum.replicate(2, 3));
    SAME(sum.reshaped(9, 24) - x.template reshaped<Eigen::RowMajor>(9, 24));
    SAME(x(Eigen::seq(1, 11, 2), Eigen::indexing::all) + sum(Eigen::seqN(11, 6, -2), Eigen::indexing::all));
    SAME(x(std::vector{3, 3, 11, 0}, std::vector{17, 2}) * 2);
    SAME((2 * x.matrix() - y.matrix().cwiseProduct(x.matrix()) / 4).cwiseAbs().array());

    const Eigen::Map<const A, 0, Eigen::Stride<Dynamic, Dynamic>> strided(x.data() + 1, 4, 5, {31, 3});
    const Eigen::Ref<const A, 0, Eigen::OuterStride<>> part = y.block(2, 3, 4, 5);
    SAME(strided * part + Eigen::Map<const A>(x.data() + 3, 4, 5));
    SAME(strided.matrix().diagonal().array() * 2);
    SAME(strided.matrix().diagonal(1).transpose().array() * 2);
    SAME(x.matrix()(Eigen::seq(0, 11, 2), Eigen::indexing::all).transpose().array() * 2);
  });
}

IN_BOTH_ORDERS("Eigen's reductions") {
  test::on_cpu([](const test::Place&) {
    using A = Table<float, Order>;
    const A x = random(A(23, 37), 0.5, 1.5), none(0, 3);
    const auto matrix = x.matrix();
    CLOSE(x.rowwise().sum() + x.rowwise().mean() + x.rowwise().prod());
    CLOSE(x.colwise().sum() * x.colwise().minCoeff() + x.colwise().maxCoeff());
    SAME((x > 1.45F).colwise().any() != (x > 0.52F).colwise().all());
    SAME((x > 1).rowwise().count());
    CLOSE((matrix.colwise().norm() + matrix.colwise().stableNorm() + matrix.colwise().hypotNorm()).array());
    CLOSE((matrix.rowwise().template lpNorm<1>() + matrix.rowwise().template lpNorm<3>() +
           matrix.rowwise().template lpNorm<Eigen::Infinity>())
              .array());
    CLOSE(matrix.rowwise().normalized().array());
    SAME(none.colwise().sum() + none.colwise().prod());
    SAME(none.rowwise().sum());
  });
}

IN_BOTH_ORDERS("Eigen's integers keep their type and truncate") {
  test::on_cpu([](const test::Place&) {
    using A = Table<int, Order>;
    const A i = random(A(11, 14), -50, 50), j = random(A(11, 14), -4, 4), odd = 2 * j + 1;
    SAME(i / odd + i / -7 + i.absolute_difference(j) * j.sign() + j.pow(j.abs()));
    A extremes = random(A(11, 14), -2147483647.0, 2147483647.0);
    extremes(0) = std::numeric_limits<int>::max(), extremes(1) = -extremes(0);
    for (const int divisor : {1, -1, 3, 49, -641, 1 << 30, extremes(0)})
      SAME(extremes / divisor * divisor / divisor);
#if !EIGEN_VERSION_AT_LEAST( \
    5, 0, 0)  // which itself divides by zero in the first, and fails to compile the second
    SAME((j != 0).select(i / j, -1));
    SAME(((i > 0) ^ (j > 0)).select(i.template shiftRight<2>(), j.abs().template shiftLeft<3>()));
#endif
    SAME(i.rowwise().mean());
    const Table<std::uint8_t, Order> bytes = i.template cast<std::uint8_t>();
    SAME((bytes * bytes - bytes / std::uint8_t{7}).colwise().sum());
  });
}

TEST_CASE("Eigen's meaning holds at the edges") {
  test::on_cpu([](const test::Place&) {
    constexpr int Order = Eigen::ColMajor;
    const auto x = row_of<float, Order>({0.5F, 1.5F, 2.5F, -0.5F, -2.5F, 0.49999997F, -0.2F, 8388609.0F, 0.0F,
                                         1.0F, -1.0F, 3e38F, -3e38F, 1e-30F, inf, -inf, no_number});
    const Table<float> y = x.reverse();
    SAME(x.round());
    SAME(x.sign());
    SAME(x.min(y));
    SAME(x.max(y));
    SAME(x.binaryExpr(y, Eigen::internal::scalar_max_op<float, float, Eigen::PropagateNaN>()));
    SAME(x.binaryExpr(y, Eigen::internal::scalar_min_op<float, float, Eigen::PropagateNumbers>()));
    SAME(x.isNaN().cast<int>() + 2 * x.isInf().cast<int>() + 4 * x.isFinite().cast<int>());
    CLOSE(x.asinh());
    CLOSE(x.acosh());
    CLOSE(x.atanh());
    CLOSE(row_of<float, Order>({3e30F, 4e30F}).matrix().rowwise().stableNorm().array());

    Table<double> powers(1, 608);
    for (int i = 0; i < powers.size(); ++i) powers(i) = std::stod("1e" + std::to_string(i - 300));
    SAME(powers.log10());
    const auto doubles =
        row_of<double, Order>({0.49999999999999994, -2.5, 0, 5e-324, 1.7e308, 1.0000001, 3e8, inf});
    SAME(doubles.round());
    test::check_agrees<Order>("log10", doubles.log10() + doubles.asinh(), 1e-15);
    SAME(x.leftCols(0) * 2);
  });
}

TEST_CASE("Eigen rounds a narrow float after every operator") {
  test::on_cpu([](const test::Place&) {
    constexpr int Order = Eigen::ColMajor;
    const auto half = random(Table<Eigen::half>(9, 11));
    const auto brain = random(Table<Eigen::bfloat16>(9, 11));
    SAME((half * half + half) * Eigen::half(0.3F) - half);
    SAME((brain * brain + brain).cast<float>());
  });
}
