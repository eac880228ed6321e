// Single statements that try the threshold between Eigen and a kernel.
#include "bench/fused_eigen/cases.hpp"

namespace bench {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

// `statement(left, y, a, b)`, over flat arrays of T.
template <class T, class Statement>
Program flat(Index n, Statement statement) {
  const auto drawn = [&]() -> Eigen::ArrayX<T> { return uniform<ArrayXf>(1, 9, n).cast<T>(); };
  return program_of<1>([=, a = drawn(), b = drawn()](auto& left, auto& y) { statement(left, y, a, b); },
                       drawn());
}

Program short_columns(Index n) {
  const Index count = n / 3;
  return program_of<1>([x = Eigen::Matrix3Xf(uniform<Eigen::MatrixXf>(1, 9, 3, count))](
                           auto& left, auto& y) { left(y) = x.colwise().normalized(); },
                       Eigen::Matrix3Xf());
}

}  // namespace

#define STATEMENT(name, T, ...)                                                                             \
  Case {                                                                                                    \
    name, [](Index n) {                                                                                     \
      return flat<T>(                                                                                       \
          n, [](auto& left, auto& y, [[maybe_unused]] auto& a, [[maybe_unused]] auto& b) { __VA_ARGS__; }); \
    }                                                                                                       \
  }

std::vector<Case> latency_cases() {
  return {
      STATEMENT("fill", float, left(y) = 1),
      STATEMENT("copy", float, left(y) = a),
      STATEMENT("axpy", float, left(y) += 0.5F * a),
      STATEMENT("axpy, double", double, left(y) += 0.5 * a),
      STATEMENT("add, uint8", std::uint8_t, left(y) = a + b),
      STATEMENT("polynomial", float, left(y) = ((((a * 0.1F + 2) * a + 3) * a + 4) * a + 5) * a + 6),
      STATEMENT("square root", float, left(y) = a.sqrt()),
      STATEMENT("exp", float, left(y) = a.exp()),
      STATEMENT("log", float, left(y) = a.log()),
      STATEMENT("tanh", float, left(y) = a.tanh()),
      STATEMENT("sin", float, left(y) = a.sin()),
      STATEMENT("sin, double", double, left(y) = a.sin()),
      STATEMENT("pow", float, left(y) = a.pow(b)),
      STATEMENT("select", float, left(y) = (a > b).select(a, 2 * b)),
      STATEMENT("divide, int", int, left(y) = a / b),
      STATEMENT("divide by 3, int", int, left(y) = a / 3),
      STATEMENT("divide by 2", float, left(y) = a / 2),
      STATEMENT("reverse", float, left(y) = a.reverse()),
      STATEMENT("lambda", float, left(y) = a.unaryExpr([](float x) { return x * x; }) + b),
      {"short columns", short_columns},
  };
}

}  // namespace bench
