// The workloads in Eigen, written for speed: Array expressions over pieces that stay in cache, spread over
// Eigen's thread pool, with each reduction computed once.
#include "bench/eigen.hpp"

#define EIGEN_USE_THREADS
#include <unsupported/Eigen/CXX11/Tensor>
#include <unsupported/Eigen/SpecialFunctions>

#include <map>
#include <mutex>
#include <numbers>
#include <numeric>
#include <string_view>

namespace bench {
namespace {

using Eigen::Index;
using Operands = const EigenOperand*;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
template <int Columns = Eigen::Dynamic>
using Table = Eigen::Array<float, Eigen::Dynamic, Columns, Eigen::RowMajor>;

constexpr float sqrt_half = std::numbers::sqrt2_v<float> / 2;

template <class T = float>
auto flat(const EigenOperand& x) {
  return Eigen::Map<Eigen::Array<T, 1, Eigen::Dynamic>>(static_cast<T*>(x.data), x.rows * x.columns);
}

template <class T = float>
auto row(const EigenOperand& x, Index i) {
  return flat<T>({static_cast<T*>(x.data) + i * x.columns, 1, x.columns});
}

template <int Columns = Eigen::Dynamic>
auto table(const EigenOperand& x) {
  return Eigen::Map<Table<Columns>>(static_cast<float*>(x.data), x.rows, x.columns);
}

const Eigen::ThreadPoolDevice& pool(int threads) {
  static Eigen::ThreadPool workers(threads);
  static const Eigen::ThreadPoolDevice device(&workers, threads);
  return device;
}

// Gives each thread an equal range of [0, count).
void for_ranges(Index count, int threads, const std::function<void(Index first, Index last)>& body) {
  const auto run = [&](Index i) { body(count * i / threads, count * (i + 1) / threads); };
  Eigen::Barrier done(threads - 1);
  for (int i = 1; i < threads; ++i) pool(threads).enqueue_with_barrier(&done, run, i);
  run(0);
  done.Wait();
}

template <class Body>
void for_each(Index count, int threads, Body body) {
  for_ranges(count, threads, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) body(i);
  });
}

// Flat tensors are taken in pieces, so that an intermediate fits on the stack. The size divides theirs.
constexpr Index piece_size = 1024;
using Piece = Eigen::Array<float, 1, piece_size>;

Index pieces(const EigenOperand& x) { return x.rows * x.columns / piece_size; }
auto piece(const EigenOperand& x, Index i) { return Eigen::Map<Piece>(flat(x).data() + i * piece_size); }

void triad(Operands in, Operands out, int threads) {
  for_each(pieces(in[0]), threads,
           [&](Index i) { piece(out[0], i) = 2.5F * piece(in[0], i) + piece(in[1], i) * piece(in[2], i); });
}

void bias_gelu(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    const auto h = row(in[0], i) + flat(in[1]);
    row(out[0], i) = 0.5F * h * (1 + (h * sqrt_half).erf());
  });
}

void swiglu(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    const auto x = row(in[0], i);
    const auto gate = x.head(out[0].columns);
    row(out[0], i) = gate * gate.logistic() * x.tail(out[0].columns);
  });
}

void rope(Operands in, Operands out, int threads) {
  const Index heads = in[0].rows / in[1].rows;
  for_each(in[0].rows, threads, [&](Index i) {
    const auto q = row(in[0], i), cos = row(in[1], i / heads), sin = row(in[2], i / heads);
    row(out[0], i).head<64>() = q.head<64>() * cos.head<64>() - q.tail<64>() * sin.head<64>();
    row(out[0], i).tail<64>() = q.tail<64>() * cos.tail<64>() + q.head<64>() * sin.tail<64>();
  });
}

void adamw(Operands in, Operands out, int threads) {
  for_each(pieces(in[0]), threads, [&](Index i) {
    const auto g = piece(in[1], i);
    auto m = piece(out[1], i), v = piece(out[2], i);
    m = 0.9F * piece(in[2], i) + 0.1F * g;
    v = 0.999F * piece(in[3], i) + 0.001F * g * g;
    piece(out[0], i) = piece(in[0], i) * 0.9999F - 1e-3F * m / (v.sqrt() + 1e-8F);
  });
}

void black_scholes(Operands in, Operands out, int threads) {
  for_each(pieces(in[0]), threads, [&](Index i) {
    const auto spot = piece(in[0], i), strike = piece(in[1], i), years = piece(in[2], i);
    const auto cdf = [](const auto& d) { return 0.5F * (1 + (d * sqrt_half).erf()); };
    const Piece spread = 0.3F * years.sqrt();
    const Piece d1 = ((spot / strike).log() + 0.065F * years) / spread;
    const Piece discounted = strike * (-0.02F * years).exp();
    piece(out[0], i) = spot * cdf(d1) - discounted * cdf(d1 - spread);
    piece(out[1], i) = piece(out[0], i) - spot + discounted;
  });
}

// Tensor evaluates a shuffle in tiles, which Array does not.
void transpose_add(Operands in, Operands out, int threads) {
  const auto matrix = [](const EigenOperand& x) {
    return Eigen::TensorMap<Eigen::Tensor<float, 2, Eigen::RowMajor>>(flat(x).data(), x.rows, x.columns);
  };
  const auto a = matrix(in[0]), b = matrix(in[1]);
  const auto sum = a + b.shuffle(Eigen::array<int, 2>{1, 0});
  if (threads == 1) {
    matrix(out[0]) = sum;
  } else {
    matrix(out[0]).device(pool(threads)) = sum;
  }
}

void stencil(Operands in, Operands out, int threads) {
  for_each(out[0].rows, threads, [&](Index i) {
    const auto above = row(in[0], i), level = row(in[0], i + 1), below = row(in[0], i + 2);
    const Index n = out[0].columns;
    row(out[0], i) = 0.25F * (above.segment(1, n) + below.segment(1, n) + level.head(n) + level.tail(n));
  });
}

void softmax(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    const auto x = row(in[0], i);
    auto y = row(out[0], i);
    y = (x - x.maxCoeff()).exp();
    y *= 1 / y.sum();
  });
}

// A row is shorter than a vector, so exp runs over many rows at once.
void softmax_narrow(Operands in, Operands out, int threads) {
  constexpr Index block = 256;
  for_each(Eigen::divup(in[0].rows, block), threads, [&](Index i) {
    const Index first = i * block, count = std::min(block, in[0].rows - first);
    auto y = table<10>(out[0]).middleRows(first, count);
    for (Index j = 0; j < count; ++j) {
      const auto x = table<10>(in[0]).row(first + j).eval();
      y.row(j) = 0.125F * (x - x.maxCoeff());
    }
    auto all = flat(out[0]).segment(first * 10, count * 10);
    all = all.exp();
    for (auto y_row : y.rowwise()) y_row *= 1 / y_row.sum();
  });
}

void add_layer_norm(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    auto h = row(out[1], i);
    h = row(in[0], i) + row(in[1], i);
    const auto centred = h - h.mean();
    row(out[0], i) = centred * (1 / std::sqrt(centred.square().mean() + 1e-5F)) * flat(in[2]) + flat(in[3]);
  });
}

void rms_norm(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    const auto x = row(in[0], i);
    row(out[0], i) = x * (1 / std::sqrt(x.square().mean() + 1e-6F)) * flat(in[1]);
  });
}

// Sets `total` to the sum of what `add(i, partial)` adds over [0, count), with a partial sum for each thread.
template <class Total, class Add>
void sum_each(Index count, int threads, Total&& total, Add add) {
  std::mutex mutex;
  total.setZero();
  for_ranges(count, threads, [&](Index first, Index last) {
    using Partial = typename std::decay_t<Total>::PlainObject;
    Partial partial = Partial::Zero(total.rows(), total.cols());
    for (Index i = first; i < last; ++i) add(i, partial);
    const std::scoped_lock lock(mutex);
    total += partial;
  });
}

void layer_norm_backward(Operands in, Operands out, int threads) {
  Table<> sums(2, in[0].columns);
  sum_each(in[0].rows, threads, sums, [&](Index i, Table<>& partial) {
    const float rstd = flat(in[4])(i);
    const auto g = row(in[0], i);
    const auto xhat = (row(in[1], i) - flat(in[3])(i)) * rstd;
    const auto gw = g * flat(in[2]);
    row(out[0], i) = (gw - gw.mean() - xhat * (gw * xhat).mean()) * rstd;
    partial.row(0) += g * xhat;
    partial.row(1) += g;
  });
  flat(out[1]) = sums.row(0);
  flat(out[2]) = sums.row(1);
}

// Two passes, since sinter's variance is stable too.
void column_moments(Operands in, Operands out, int threads) {
  const Index rows = in[0].rows;
  auto variance = flat(out[0]), mean = flat(out[1]);
  sum_each(rows, threads, mean, [&](Index i, Row& partial) { partial += row(in[0], i); });
  mean /= rows;
  sum_each(rows, threads, variance,
           [&](Index i, Row& partial) { partial += (row(in[0], i) - mean).square(); });
  variance /= rows;
}

void squared_error(Operands in, Operands out, int threads) {
  Eigen::Array<double, 1, 1> total;
  sum_each(pieces(in[0]), threads, total,
           [&](Index i, auto& partial) { partial += (piece(in[0], i) - piece(in[1], i)).square().sum(); });
  flat(out[0])(0) = total(0) / in[0].columns;
}

void nearest_centroid(Operands in, Operands out, int threads) {
  // Column-major, so that the vectors run across the centroids.
  const Eigen::Array<float, 32, 8> centroids = table<8>(in[1]);
  for_each(in[0].rows, threads, [&](Index i) {
    const Eigen::Array<float, 32, 1> distances =
        (centroids.rowwise() - table<8>(in[0]).row(i)).square().rowwise().sum();
    distances.minCoeff(&flat<std::int64_t>(out[0])(i));
  });
}

void quantize_rows(Operands in, Operands out, int threads) {
  for_ranges(in[0].rows, threads, [&](Index first, Index last) {
    // A cast to int8 in the same expression would turn Eigen's vectors off.
    Row levels(in[0].columns);
    for (Index i = first; i < last; ++i) {
      const float scale = flat(out[1])(i) = std::max(row(in[0], i).abs().maxCoeff(), 1e-6F) / 127;
      levels = (row(in[0], i) / scale).rint().max(-127.0F).min(127.0F);
      row<std::int8_t>(out[0], i) = levels.cast<std::int8_t>();
    }
  });
}

// Negative indices wrap as sinter's do, but none is checked.
Index index_at(const EigenOperand& indices, Index i, Index size) {
  const Index index = flat<std::int64_t>(indices)(i);
  return index < 0 ? index + size : index;
}

void cross_entropy(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    const auto z = row(in[0], i);
    const float top = z.maxCoeff();
    flat(out[0])(i) = top + std::log((z - top).exp().sum()) - z(index_at(in[1], i, z.size()));
  });
}

void embedding_norm(Operands in, Operands out, int threads) {
  for_each(out[0].rows, threads, [&](Index i) {
    const auto x = row(in[0], index_at(in[1], i, in[0].rows));
    const auto centred = x - x.mean();
    row(out[0], i) = centred * (1 / std::sqrt(centred.square().mean() + 1e-5F));
  });
}

// Each thread owns a range of the segments, and passes over the rows that belong to others.
void segment_sum(Operands in, Operands out, int threads) {
  for_ranges(in[0].rows, threads, [&](Index first, Index last) {
    table(out[0]).middleRows(first, last - first) = table(in[0]).middleRows(first, last - first);
    for (Index i = 0; i < in[2].rows; ++i) {
      const Index segment = index_at(in[1], i, in[0].rows);
      if (segment >= first && segment < last) row(out[0], segment) += row(in[2], i).max(0.0F);
    }
  });
}

// Array has no scan, and Tensor's would compute exp one element at a time.
void cumulative_weights(Operands in, Operands out, int threads) {
  for_each(in[0].rows, threads, [&](Index i) {
    auto y = row(out[0], i);
    y = row(in[0], i).exp();
    std::partial_sum(y.data(), y.data() + y.size(), y.data());
  });
}

// A tile of the product stays in the cache until the rest has been applied to it.
void linear_gelu_residual(Operands in, Operands out, int threads) {
  constexpr Index width = 512;
  const Index height = std::min<Index>(in[0].rows, 256), across = out[0].columns / width;
  for_each(in[0].rows / height * across, threads, [&](Index i) {
    const Index top = i / across * height, left = i % across * width;
    auto tile = table(out[0]).block(top, left, height, width);
    tile.matrix().noalias() = table(in[0]).middleRows(top, height).matrix() *
                              table(in[1]).middleRows(left, width).matrix().transpose();
    for (Index j = top; j < top + height; ++j) {
      auto y = row(out[0], j).segment(left, width);
      const auto h = y + flat(in[2]).segment(left, width);
      y = 0.5F * h * (1 + (h * sqrt_half).erf()) + row(in[3], j).segment(left, width);
    }
  });
}

void batched_scores(Operands in, Operands out, int threads) {
  constexpr Index height = 128;
  const Index tokens = out[0].columns;
  for_each(in[0].rows / height, threads, [&](Index i) {
    const Index top = i * height;
    auto tile = table(out[0]).middleRows(top, height);
    tile.matrix().noalias() = table(in[0]).middleRows(top, height).matrix() *
                              table(in[1]).middleRows(top - top % tokens, tokens).matrix().transpose();
    tile = (tile * 0.125F).tanh() + table(in[2]).middleRows(top % tokens, height);
  });
}

}  // namespace

EigenWorkload find_eigen_workload(const char* name) {
  const std::map<std::string_view, EigenWorkload> workloads{
      {"triad", triad},
      {"bias_gelu", bias_gelu},
      {"swiglu", swiglu},
      {"rope", rope},
      {"adamw", adamw},
      {"black_scholes", black_scholes},
      {"transpose_add", transpose_add},
      {"stencil", stencil},
      {"softmax", softmax},
      {"softmax_wide", softmax},
      {"softmax_narrow", softmax_narrow},
      {"add_layer_norm", add_layer_norm},
      {"rms_norm", rms_norm},
      {"layer_norm_backward", layer_norm_backward},
      {"column_moments", column_moments},
      {"squared_error", squared_error},
      {"nearest_centroid", nearest_centroid},
      {"quantize_rows", quantize_rows},
      {"cross_entropy", cross_entropy},
      {"embedding_norm", embedding_norm},
      {"segment_sum", segment_sum},
      {"cumulative_weights", cumulative_weights},
      {"linear_gelu_residual", linear_gelu_residual},
      {"batched_scores", batched_scores},
  };
  return workloads.at(name);
}

}  // namespace bench
