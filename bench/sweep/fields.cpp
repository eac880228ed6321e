// Work from imaging, simulation and statistics, written as its users would write it.
#include "bench/sweep/cases.hpp"

namespace bench {
namespace {

using namespace sinter;  // NOLINT(google-build-using-namespace)

Tensor widened(const Tensor& x) { return astype(x, DType::float32); }

Tensor to_pixels(const Tensor& x) { return astype(clip(round(x), 0, 255), DType::uint8); }

// The neighbour of each interior point of a grid.
Tensor neighbour(const Tensor& grid, int down, int right) {
  const Tensor rows = slice(grid, 0, 1 + down, grid.shape(0) - 1 + down);
  return slice(rows, 1, 1 + right, grid.shape(1) - 1 + right);
}

Tensors rgb_to_grey(const Tensors& in) {
  const Tensors rgb = split(widened(in[0]), 3, -1);
  return {to_pixels(squeeze(0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2], -1))};
}

Tensors sobel(const Tensors& in) {
  const Tensor padded = pad(in[0], {{1, 1}});
  const auto at = [&](int down, int right) { return neighbour(padded, down, right); };
  const Tensor dx = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
  const Tensor dy = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
  return {sqrt(dx * dx + dy * dy)};
}

// Premultiplied RGBA.
Tensors alpha_over(const Tensors& in) {
  const Tensor top = widened(in[0]), alpha = slice(top, -1, 3) * (1.0 / 255);
  return {to_pixels(top + widened(in[1]) * (1 - alpha))};
}

// Each RGGB square of a 12-bit sensor becomes one pixel.
Tensors bayer_to_rgb(const Tensors& in) {
  const auto site = [&](int y, int x) { return widened(slice(slice(in[0], 0, y, {}, 2), 1, x, {}, 2)); };
  const Tensor rgb = stack({site(0, 0), 0.5 * (site(0, 1) + site(1, 0)), site(1, 1)}, -1);
  const Tensor& white_balance = in[1];
  return {clip((rgb - 64) * white_balance * (1.0 / 4031), 0, 1)};
}

Tensors integral_image(const Tensors& in) {
  const ScanOptions in_int32{.dtype = DType::int32};
  return {cumsum(cumsum(in[0], -1, in_int32), -2, in_int32)};
}

// The edges are held at zero.
Tensors wave_step(const Tensors& in) {
  const Tensor &now = in[0], u = neighbour(now, 0, 0);
  const Tensor before = neighbour(in[1], 0, 0), courant = neighbour(in[2], 0, 0);
  const Tensor laplacian =
      neighbour(now, -1, 0) + neighbour(now, 1, 0) + neighbour(now, 0, -1) + neighbour(now, 0, 1) - 4 * u;
  return {pad(2 * u - before + courant * courant * laplacian, {{1, 1}})};
}

// Attraction to the origin and drag, in a box whose walls reflect.
Tensors particle_step(const Tensors& in) {
  const Tensor &position = in[0], &velocity = in[1], &mass = in[2];
  const Tensor closeness = rsqrt(sum(position * position, -1, keepdims) + 0.01);
  const Tensor acceleration = -position * closeness * closeness * closeness - 0.1 * velocity / mass;
  const Tensor pushed = velocity + 0.01 * acceleration, moved = position + 0.01 * pushed;
  return {clip(moved, -2, 2), where(abs(position) >= 2, -pushed, pushed)};
}

// The BGK collision on a D2Q9 lattice.
Tensors lattice_boltzmann(const Tensors& in) {
  const Tensor &f = in[0], &ex = in[1], &ey = in[2], &weight = in[3];
  const Tensor density = sum(f, -1, keepdims);
  const Tensor ux = sum(f * ex, -1, keepdims) / density, uy = sum(f * ey, -1, keepdims) / density;
  const Tensor along = 3 * (ex * ux + ey * uy);
  const Tensor equilibrium = weight * density * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy));
  return {f + 1.7 * (equilibrium - f)};
}

Tensors z_scores(const Tensors& in) { return {(in[0] - mean(in[0], 0)) / sinter::std(in[0], 0)}; }

// The mean, variance and skewness of each row.
Tensors weighted_moments(const Tensors& in) {
  const Tensor &x = in[0], &weight = in[1];
  const auto average = [&](const Tensor& y) {
    return sum(weight * y, -1, keepdims) / sum(weight, -1, keepdims);
  };
  const Tensor centre = average(x), deviation = x - centre, variance = average(pow(deviation, 2));
  return {centre, variance, average(pow(deviation, 3)) / pow(variance, 1.5)};
}

Tensors histogram(const Tensors& in) {
  const Tensor bin = clip(astype(floor((in[0] + 4) * 32), DType::int32), 0, 255);
  return {index_add(zeros({256}, DType::int32, in[0].device()), bin, 1)};
}

// Under Gaussians with diagonal covariances, less a constant.
Tensors mixture_likelihood(const Tensors& in) {
  const Tensor &points = in[0], &means = in[1], &precisions = in[2], &shares = in[3];
  const Tensor distances = sum(pow(expand_dims(points, 1) - means, 2) * precisions, -1);
  return {mean(logsumexp(log(shares) + 0.5 * (sum(log(precisions), -1) - distances), -1))};
}

}  // namespace

std::vector<SweepCase> field_cases(std::int64_t bytes) {
  const auto floats = [&](const Shape& each) { return batch(bytes, DType::float32, each); };
  const auto between = [](Input input, float low, float high) {
    input.uniform = Interval{low, high};
    return input;
  };
  const auto pixels = [&](std::int64_t size, const Shape& each) {
    return between(batch(size, DType::uint8, each), 0, 256);
  };
  const Input grid = floats({4000}), rgba = pixels(bytes, {1920, 4}), particles = floats({3});
  const Input samples = floats({1000}), directions = between({{9}}, -1, 1);
  const Input sensor{{2 * batch(bytes, DType::uint16, {2, 4032}).shape[0], 4032}, DType::uint16};

  return {
      {"fields/rgb_to_grey", 0, {pixels(bytes, {1920, 3})}, rgb_to_grey},
      {"fields/sobel", 0, {floats({1920})}, sobel},
      {"fields/alpha_over", 0, {rgba, rgba}, alpha_over},
      {"fields/bayer_to_rgb", 0, {between(sensor, 0, 4096), between({{3}}, 1, 2)}, bayer_to_rgb},
      {"fields/integral_image", 0, {pixels(bytes / 4, {480, 640})}, integral_image},
      {"fields/wave_step", 0, {grid, grid, between(grid, 0.1F, 0.5F)}, wave_step},
      {"fields/particle_step",
       0,
       {particles, particles, between({{particles.shape[0], 1}}, 1, 2)},
       particle_step},
      {"fields/lattice_boltzmann",
       0,
       {between(floats({1024, 9}), 0.05F, 0.2F), directions, directions, between({{9}}, 0.03F, 0.4F)},
       lattice_boltzmann},
      // No element can be written until its whole column has been read.
      {"fields/z_scores", 0, {floats({50})}, z_scores, 2},
      {"fields/weighted_moments", 0, {samples, between(samples, 0, 1)}, weighted_moments},
      {"fields/histogram", 0, {floats({})}, histogram},
      {"fields/mixture_likelihood",
       0,
       {floats({16}), {{3, 16}}, between({{3, 16}}, 0.5, 2), between({{3}}, 0.2F, 0.5F)},
       mixture_likelihood},
  };
}

}  // namespace bench
