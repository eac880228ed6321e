// The workloads, written as a user would write them.
#include "bench/workloads.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace bench {
namespace {

using sinter::DType;
using sinter::keepdims;
using sinter::Tensor;

Tensor widened(const Tensor& x) { return astype(x, DType::float32); }

Tensors triad(const Tensors& in) { return {2.5 * in[0] + in[1] * in[2]}; }

Tensors bias_gelu(const Tensors& in) { return {gelu(in[0] + in[1])}; }

Tensors swiglu(const Tensors& in) {
  const Tensors halves = split(in[0], 2, -1);
  return {silu(halves[0]) * halves[1]};
}

Tensors rope(const Tensors& in) {
  const Tensor &q = in[0], &cos = in[1], &sin = in[2];
  const Tensors halves = split(q, 2, -1);
  return {q * cos + sinter::concat({-halves[1], halves[0]}, -1) * sin};
}

Tensors adamw(const Tensors& in) {
  const Tensor &p = in[0], &g = in[1];
  const Tensor m = 0.9 * in[2] + 0.1 * g;
  const Tensor v = 0.999 * in[3] + 0.001 * g * g;
  return {p * 0.9999 - 1e-3 * m / (sqrt(v) + 1e-8), m, v};
}

Tensors black_scholes(const Tensors& in) {
  const Tensor &spot = in[0], &strike = in[1], &years = in[2];
  const auto cdf = [](const Tensor& d) { return 0.5 * (1 + erf(d * (std::numbers::sqrt2 / 2))); };
  const Tensor spread = 0.3 * sqrt(years);
  const Tensor d1 = (log(spot / strike) + 0.065 * years) / spread;
  const Tensor discounted = strike * exp(-0.02 * years);
  const Tensor call = spot * cdf(d1) - discounted * cdf(d1 - spread);
  return {call, call - spot + discounted};
}

Tensors transpose_add(const Tensors& in) { return {in[0] + transpose(in[1])}; }

Tensors stencil(const Tensors& in) {
  const Tensor& u = in[0];
  const auto window = [&](int top, int left) {
    return slice(slice(u, 0, top, top + u.shape(0) - 2), 1, left, left + u.shape(1) - 2);
  };
  return {0.25 * (window(0, 1) + window(2, 1) + window(1, 0) + window(1, 2))};
}

Tensors plain_softmax(const Tensors& in) { return {softmax(in[0])}; }

Tensors scaled_softmax(const Tensors& in) { return {softmax(in[0] * 0.125)}; }

Tensors add_layer_norm(const Tensors& in) {
  const Tensor h = in[0] + in[1];
  return {layer_norm(h, -1, {.weight = in[2], .bias = in[3]}), h};
}

Tensors weighted_rms_norm(const Tensors& in) {
  const Tensor h = widened(in[0]);
  return {astype(h * rsqrt(mean(h * h, -1, keepdims) + 1e-6) * widened(in[1]), in[0].dtype())};
}

Tensors layer_norm_backward(const Tensors& in) {
  const Tensor &x = in[1], &row_mean = in[3], &rstd = in[4];
  const Tensor g = widened(in[0]);
  const Tensor xhat = (widened(x) - row_mean) * rstd;
  const Tensor gw = g * widened(in[2]);
  const Tensor dx = (gw - mean(gw, -1, keepdims) - xhat * mean(gw * xhat, -1, keepdims)) * rstd;
  return {astype(dx, x.dtype()), sum(g * xhat, 0), sum(g, 0)};
}

Tensors column_moments(const Tensors& in) { return {var(in[0], 0), mean(in[0], 0)}; }

Tensors squared_error(const Tensors& in) { return {mean(pow(in[0] - in[1], 2))}; }

Tensors nearest_centroid(const Tensors& in) {
  return {argmin(sum(pow(expand_dims(in[0], 1) - in[1], 2), -1), -1)};
}

Tensors quantize_rows(const Tensors& in) {
  const Tensor x = widened(in[0]);
  const Tensor scale = maximum(max(abs(x), -1, keepdims), 1e-6) / 127;
  return {astype(clip(round(x / scale), -127, 127), DType::int8), scale};
}

Tensors cross_entropy(const Tensors& in) {
  const Tensor z = widened(in[0]);
  return {logsumexp(z, -1) - squeeze(take_along_axis(z, expand_dims(in[1], 1)), 1)};
}

Tensors embedding_norm(const Tensors& in) { return {layer_norm(take(in[0], in[1], 0))}; }

Tensors segment_sum(const Tensors& in) { return {index_add(in[0], in[1], relu(in[2]))}; }

Tensors cumulative_weights(const Tensors& in) { return {cumsum(exp(in[0]), -1)}; }

Tensors linear_gelu_residual(const Tensors& in) {
  return {gelu(matmul(in[0], transpose(in[1])) + in[2]) + in[3]};
}

Tensors batched_scores(const Tensors& in) {
  return {tanh(matmul(in[0], matrix_transpose(in[1])) * 0.125) + in[2]};
}

std::int64_t elements_at(sinter::DeviceType device, Size size) {
  if (size == Size::tenfold) return 10 * elements_at(device, Size::large);
  if (device == sinter::DeviceType::cpu) return size == Size::large ? 1 << 24 : 1 << 17;
  return size == Size::large ? 1 << 26 : 1 << 20;
}

bool is_floating(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

// Drawing every element of a large input would take longer than timing it, so the values repeat. The
// period is prime, which keeps rows of any other length distinct.
constexpr std::int64_t period = 65'521;

std::vector<float> one_period(const Input& input, std::mt19937& random) {
  std::vector<float> values(period);
  const auto draw = [&](auto distribution) {
    std::ranges::generate(values, [&] { return distribution(random); });
  };
  if (input.uniform || !is_floating(input.dtype)) {
    const auto [low, high] = input.uniform.value_or(Interval{0, 100});
    draw(std::uniform_real_distribution(low, high));
  } else {
    draw(std::normal_distribution<float>(0, input.deviation));
  }
  return values;
}

// Indices do not repeat with a period, which a cache could learn.
Tensor random_indices(std::int64_t count, Interval range, std::mt19937& random) {
  std::uniform_int_distribution<std::int64_t> distribution(range.low, range.high - 1);
  std::vector<std::int64_t> values(count);
  std::ranges::generate(values, [&] { return distribution(random); });
  return sinter::tensor(values);
}

Tensor random_values(const Input& input, sinter::Device device, std::mt19937& random) {
  const std::int64_t count = sinter::zeros(input.shape).size();
  if (input.dtype == DType::int64 && input.uniform)
    return random_indices(count, *input.uniform, random).to(device);
  const Tensor values = astype(sinter::tensor(one_period(input, random)).to(device), input.dtype);
  const Tensor repeated = sinter::empty({count / period + 1, period}, input.dtype, device);
  assign(repeated, values);
  return reshape(slice(reshape(repeated, {-1}), 0, 0, count), input.shape);
}

}  // namespace

std::vector<Workload> workloads(std::int64_t n, DType low) {
  const auto rows = [&](std::int64_t length, DType dtype) { return Input{{n / length, length}, dtype}; };
  const auto row = [&](std::int64_t length) { return Input{{length}, low}; };
  const auto uniform = [](const sinter::Shape& shape, float from, float to) {
    return Input{shape, DType::float32, Interval{from, to}};
  };
  const auto indices = [](std::int64_t count, std::int64_t from, std::int64_t to) {
    return Input{{count}, DType::int64, Interval{static_cast<float>(from), static_cast<float>(to)}};
  };
  const std::int64_t classes = 50'257, tokens = n / 1024, segments = n / 128 / 16;
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(n)));
  const Input flat{{n}}, half{{n / 2}}, square{{side, side}}, angles{{n / 4096, 1, 128}, low};

  return {
      {"triad", {flat, flat, flat}, triad},
      {"bias_gelu", {rows(4096, low), row(4096)}, bias_gelu},
      {"swiglu", {rows(8192, low)}, swiglu},
      {"rope", {{{n / 4096, 32, 128}, low}, angles, angles}, rope},
      {"adamw", {half, half, half, uniform({n / 2}, 0.1F, 1)}, adamw},
      {"black_scholes",
       {uniform({n / 2}, 5, 30), uniform({n / 2}, 1, 100), uniform({n / 2}, 0.25, 10)},
       black_scholes},
      {"transpose_add", {square, square}, transpose_add},
      {"stencil", {square}, stencil},
      {"softmax", {rows(4096, low)}, plain_softmax},
      {"softmax_wide", {rows(131'072, low)}, plain_softmax},
      {"softmax_narrow", {rows(10, DType::float32)}, scaled_softmax},
      {"add_layer_norm", {rows(768, low), rows(768, low), row(768), row(768)}, add_layer_norm},
      {"rms_norm", {rows(8192, low), row(8192)}, weighted_rms_norm},
      {"layer_norm_backward",
       {rows(2048, low), rows(2048, low), row(2048), {{n / 2048, 1}}, uniform({n / 2048, 1}, 0.5, 2)},
       layer_norm_backward},
      {"column_moments", {rows(256, DType::float32)}, column_moments},
      {"squared_error", {flat, flat}, squared_error},
      {"nearest_centroid", {{{n / 64, 8}}, {{32, 8}}}, nearest_centroid, false},
      {"quantize_rows", {rows(4096, low)}, quantize_rows},
      {"cross_entropy", {rows(classes, low), indices(n / classes, 0, classes)}, cross_entropy},
      {"embedding_norm", {rows(1024, low), indices(tokens, -tokens, tokens)}, embedding_norm},
      {"segment_sum",
       {{{segments, 128}}, indices(n / 128, 0, segments), rows(128, DType::float32)},
       segment_sum},
      {"cumulative_weights", {rows(4096, DType::float32)}, cumulative_weights},
  };
}

DType model_dtype(sinter::DeviceType device) {
  return device == sinter::DeviceType::cpu ? DType::float32 : DType::bfloat16;
}

std::vector<Workload> workloads(sinter::DeviceType device, Size size) {
  return workloads(elements_at(device, size), model_dtype(device));
}

std::vector<Workload> product_workloads(sinter::DeviceType device, Size size) {
  const DType low = model_dtype(device);
  const std::int64_t n = elements_at(device, size), rows = n / 4096;
  const std::int64_t depth = device == sinter::DeviceType::cpu ? 128 : 1024;
  const Input weights{{4096, depth}, low, {}, 1 / std::sqrt(static_cast<float>(depth))};
  const Input heads{{std::max<std::int64_t>(n / 512 / 512, 1), 512, 64}, low};
  return {
      {"linear_gelu_residual",
       {{{rows, depth}, low}, weights, {{4096}, low}, {{rows, 4096}, low}},
       linear_gelu_residual,
       false},
      {"batched_scores", {heads, heads, {{512, 512}, low}}, batched_scores, false},
  };
}

Tensors random_arguments(const std::vector<Input>& inputs, sinter::Device device) {
  std::mt19937 random(1);
  Tensors arguments;
  for (const Input& input : inputs) {
    arguments.push_back(random_values(input, device, random));
    eval(arguments.back());
  }
  return arguments;
}

}  // namespace bench
