// The suite's workloads as an Eigen user would write them: whole arrays with a sample in each column, and
// costly values stored rather than computed twice.
#include "bench/fused_eigen/cases.hpp"

#include <unsupported/Eigen/CXX11/Tensor>
#include <unsupported/Eigen/SpecialFunctions>

#include <numbers>

namespace bench {
namespace {

using Eigen::ArrayXf;
using Eigen::ArrayXXf;
using Eigen::Index;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
template <int Rank>
using Tensor = Eigen::Tensor<float, Rank>;
template <std::size_t N>
using List = Eigen::array<Index, N>;

constexpr float sqrt_half = std::numbers::sqrt2_v<float> / 2;

ArrayXf flat(Index n, float low = -2, float high = 2) { return uniform<ArrayXf>(low, high, n); }

ArrayXXf table(Index n, Index length) {
  const Index width = width_of(n, length);
  return uniform<ArrayXXf>(-2, 2, width, n / width);
}

std::vector<Index> positions(Index count, Index limit) {
  const ArrayXf drawn = flat(count, 0, static_cast<float>(limit - 1));
  return {drawn.begin(), drawn.end()};
}

Program triad(Index n) {
  return program_of<1>(
      [a = flat(n), b = flat(n), c = flat(n)](auto& left, auto& y) { left(y) = 2.5F * a + b * c; },
      ArrayXf());
}

Program bias_gelu(Index n) {
  return program_of<1>(
      [x = table(n, 4096), bias = flat(width_of(n, 4096))](auto& left, auto& y) {
        const auto h = x.colwise() + bias;
        left(y) = 0.5F * h * (1 + (h * sqrt_half).erf());
      },
      ArrayXXf());
}

Program swiglu(Index n) {
  return program_of<1>(
      [x = table(n, 8192)](auto& left, auto& y) {
        const auto gate = x.topRows(x.rows() / 2);
        left(y) = gate * gate.logistic() * x.bottomRows(x.rows() / 2);
      },
      ArrayXXf());
}

// A column of `q` is one head of one token, and the heads take turns.
Program rope(Index n) {
  const ArrayXXf q = table(n, 128);
  const Index half = q.rows() / 2, heads = q.cols() % 32 == 0 ? 32 : 1;
  const auto angles = [&] { return uniform<ArrayXXf>(-1, 1, q.rows(), q.cols() / heads); };
  return program_of<2>(
      [=, cos = angles(), sin = angles()](auto& left, auto& y) {
        const auto top = [&](const auto& x) { return x.topRows(half).replicate(1, heads); };
        const auto bottom = [&](const auto& x) { return x.bottomRows(half).replicate(1, heads); };
        left(y.topRows(half)) = q.topRows(half) * top(cos) - q.bottomRows(half) * top(sin);
        left(y.bottomRows(half)) = q.bottomRows(half) * bottom(cos) + q.topRows(half) * bottom(sin);
      },
      q);
}

Program adamw(Index n) {
  return program_of<3>(
      [p = flat(n / 2), g = flat(n / 2), m = flat(n / 2), v = flat(n / 2, 0.1F, 1)](auto& left, auto& p1,
                                                                                    auto& m1, auto& v1) {
        left(m1) = 0.9F * m + 0.1F * g;
        left(v1) = 0.999F * v + 0.001F * g * g;
        left(p1) = p * 0.9999F - 1e-3F * m1 / (v1.sqrt() + 1e-8F);
      },
      ArrayXf(), ArrayXf(), ArrayXf());
}

Program black_scholes(Index n) {
  return program_of<4>(
      [spot = flat(n / 2, 5, 30), strike = flat(n / 2, 1, 100), years = flat(n / 2, 0.25, 10)](
          auto& left, auto& call, auto& put) {
        const auto cdf = [](const auto& d) { return 0.5F * (1 + (d * sqrt_half).erf()); };
        const auto spread = 0.3F * years.sqrt();
        auto &d1 = call, &discounted = put;
        left(d1) = ((spot / strike).log() + 0.065F * years) / spread;
        left(discounted) = strike * (-0.02F * years).exp();
        left(call) = spot * cdf(d1) - discounted * cdf(d1 - spread);
        left(put) = call - spot + discounted;
      },
      ArrayXf(), ArrayXf());
}

// Tensor evaluates a shuffle in tiles, which Array does not.
Program transpose_add(Index n) {
  const auto side = static_cast<Index>(std::sqrt(n));
  const auto square = [&] { return uniform<Tensor<2>>(-2, 2, side, side); };
  return program_of<1>(
      [a = square(), b = square()](auto& left, auto& y) { left(y) = a + b.shuffle(List<2>{1, 0}); },
      Tensor<2>());
}

Program stencil(Index n) {
  const auto side = static_cast<Index>(std::sqrt(n));
  return program_of<1>(
      [u = uniform<ArrayXXf>(-2, 2, side, side), side](auto& left, auto& y) {
        const auto at = [&](int row, int column) { return u.block(row, column, side - 2, side - 2); };
        left(y) = 0.25F * (at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2));
      },
      ArrayXXf());
}

Program softmax(Index n, Index length, float scale) {
  return program_of<2>(
      [x = table(n, length), scale](auto& left, auto& y) {
        left(y) = (scale * (x.rowwise() - x.colwise().maxCoeff())).exp();
        left(y.rowwise()) /= y.colwise().sum();
      },
      ArrayXXf());
}

void normalise(auto& left, ArrayXXf& y, const auto& x, const auto& finish) {
  left(y) = x.rowwise() - x.colwise().mean();
  left(y) = finish(y.rowwise() * (y.square().colwise().mean() + 1e-5F).rsqrt());
}

Program add_layer_norm(Index n) {
  const Index width = width_of(n, 768);
  return program_of<3>(
      [x = table(n, 768), r = table(n, 768), weight = flat(width), bias = flat(width)](auto& left, auto& y,
                                                                                       auto& h) {
        left(h) = x + r;
        normalise(left, y, h, [&](const auto& z) { return (z.colwise() * weight).colwise() + bias; });
      },
      ArrayXXf(), ArrayXXf());
}

Program rms_norm(Index n) {
  return program_of<1>(
      [x = table(n, 8192), weight = flat(width_of(n, 8192))](auto& left, auto& y) {
        left(y) = (x.rowwise() * (x.square().colwise().mean() + 1e-6F).rsqrt()).colwise() * weight;
      },
      ArrayXXf());
}

Program layer_norm_backward(Index n) {
  const Index width = width_of(n, 2048);
  return program_of<3>(
      [g = table(n, 2048), x = table(n, 2048), weight = flat(width), mean = Row(flat(n / width)),
       rstd = Row(flat(n / width, 0.5, 2))](auto& left, auto& dx, auto& dweight, auto& dbias) {
        const auto xhat = (x.rowwise() - mean).rowwise() * rstd;
        const auto gw = g.colwise() * weight;
        left(dx) =
            (gw.rowwise() - gw.colwise().mean() - xhat.rowwise() * (gw * xhat).colwise().mean()).rowwise() *
            rstd;
        left(dweight) = (g * xhat).rowwise().sum();
        left(dbias) = g.rowwise().sum();
      },
      ArrayXXf(), ArrayXf(), ArrayXf());
}

Program column_moments(Index n) {
  return program_of<2>(
      [x = table(n, 256)](auto& left, auto& variance, auto& mean) {
        left(mean) = x.rowwise().mean();
        left(variance) = (x.colwise() - mean).square().rowwise().mean();
      },
      ArrayXf(), ArrayXf());
}

// Array's mean() computes at once, and its float32 sum drifts by a percent. Tensor's does neither.
Program squared_error(Index n) {
  return program_of<1>([a = uniform<Tensor<1>>(-2, 2, n), b = uniform<Tensor<1>>(-2, 2, n), n](
                           auto& left, auto& y) { left(y) = (a - b).square().sum() / static_cast<float>(n); },
                       Tensor<0>());
}

Program nearest_centroid(Index n) {
  const Index count = std::max<Index>(n / 64, 1);
  return program_of<1>(
      [x = uniform<Tensor<3>>(-2, 2, 8, 1, count), centroids = uniform<Tensor<3>>(-2, 2, 8, 32, 1), count](
          auto& left, auto& y) {
        const auto offsets = x.broadcast(List<3>{1, 32, 1}) - centroids.broadcast(List<3>{1, 1, count});
        left(y) = offsets.square().eval().sum(List<1>{0}).argmin(0);
      },
      Eigen::Tensor<Index, 1>());
}

Program quantize_rows(Index n) {
  return program_of<2>(
      [x = table(n, 4096)](auto& left, auto& y, auto& scale) {
        left(scale) = x.abs().colwise().maxCoeff().max(1e-6F) / 127;
        left(y) = (x.rowwise() / scale).rint().max(-127.0F).min(127.0F).template cast<std::int8_t>();
      },
      Eigen::ArrayXX<std::int8_t>(), Row());
}

// Eigen picks one element of each column only through a lambda, which falls back.
Program cross_entropy(Index n) {
  const Index width = width_of(n, 50257);
  return program_of<3>(
      [z = table(n, 50257), target = positions(n / width, width)](auto& left, auto& loss, auto& top) {
        left(loss) = Row::NullaryExpr(z.cols(), [&](Index i) { return -z(target[i], i); });
        left(top) = z.colwise().maxCoeff();
        left(loss) += (z.rowwise() - top).exp().colwise().sum().log() + top;
      },
      Row(), Row());
}

Program embedding_norm(Index n) {
  const Index count = n / width_of(n, 1024);
  return program_of<3>(
      [vectors = table(n, 1024), ids = positions(count, count)](auto& left, auto& y) {
        left(y) = vectors(Eigen::indexing::all, ids);
        normalise(left, y, y, std::identity());
      },
      ArrayXXf());
}

Program cumulative_weights(Index n) {
  const Index width = width_of(n, 4096);
  return program_of<1>([x = uniform<Tensor<2>>(-2, 2, width, n / width)](
                           auto& left, auto& y) { left(y) = x.exp().eval().cumsum(0); },
                       Tensor<2>());
}

}  // namespace

std::vector<Case> suite_cases() {
  return {
      {"triad", triad},
      {"bias_gelu", bias_gelu},
      {"swiglu", swiglu},
      {"rope", rope},
      {"adamw", adamw},
      {"black_scholes", black_scholes},
      {"transpose_add", transpose_add},
      {"stencil", stencil},
      {"softmax", [](Index n) { return softmax(n, 4096, 1); }},
      {"softmax_wide", [](Index n) { return softmax(n, 131'072, 1); }},
      {"softmax_narrow", [](Index n) { return softmax(n, 10, 0.125); }},
      {"add_layer_norm", add_layer_norm},
      {"rms_norm", rms_norm},
      {"layer_norm_backward", layer_norm_backward},
      {"column_moments", column_moments},
      {"squared_error", squared_error},
      {.name = "nearest_centroid", .make = nearest_centroid, .memory_bound = false},
      {"quantize_rows", quantize_rows},
      {"cross_entropy", cross_entropy},
      {"embedding_norm", embedding_norm},
      {"cumulative_weights", cumulative_weights},
  };
}

}  // namespace bench
