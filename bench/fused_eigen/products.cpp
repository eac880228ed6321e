// Matrix products, which try the threshold between Eigen and a kernel. The main array has n elements.
#include "bench/fused_eigen/cases.hpp"

namespace bench {
namespace {

using Eigen::Index;

Index side_of(Index n) { return static_cast<Index>(std::sqrt(n)); }

// `statement(left, y, a, b)`, where `a` is rows x depth and `b` is depth x columns.
template <class T, class Statement>
Program product(Index rows, Index columns, Index depth, Statement statement) {
  const auto drawn = [](Index height, Index width) -> Eigen::MatrixX<T> {
    return uniform<Eigen::MatrixXf>(-2, 2, height, width).cast<T>();
  };
  return program_of<1>([=, a = drawn(rows, depth), b = drawn(depth, columns)](
                           auto& left, auto& y) { statement(left, y, a, b); },
                       drawn(rows, columns));
}

constexpr auto plain = [](auto& left, auto& y, auto& a, auto& b) { left(y.noalias()) = a * b; };
constexpr auto layer = [](auto& left, auto& y, auto& a, auto& b) {
  left(y) = ((a * b).colwise() + a.col(0)).cwiseMax(0);
};

template <class T>
Program square(Index n) {
  return product<T>(side_of(n), side_of(n), side_of(n), plain);
}

}  // namespace

std::vector<Case> product_cases() {
  return {
      {"square", square<float>},
      {"square, double", square<double>},
      {"square, int", square<int>},
      {"bias and relu", [](Index n) { return product<float>(side_of(n), side_of(n), side_of(n), layer); }},
      {"matrix by vector", [](Index n) { return product<float>(side_of(n), 1, side_of(n), plain); }},
      {"vector by matrix", [](Index n) { return product<float>(1, side_of(n), side_of(n), plain); }},
      {"outer", [](Index n) { return product<float>(side_of(n), side_of(n), 1, plain); }},
      {"depth of 8", [](Index n) { return product<float>(side_of(n), side_of(n), 8, plain); }},
      {"4 columns", [](Index n) { return product<float>(side_of(n), 4, side_of(n), plain); }},
      {"3 by 3 by points", [](Index n) { return product<float>(3, n / 3, 3, plain); }},
      {"16 by 16, deep", [](Index n) { return product<float>(16, 16, n / 16, plain); }},
  };
}

}  // namespace bench
