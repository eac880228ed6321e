// palette [PHOTO [OUT.png]]: reduces a picture to 8 colours by k-means, on the GPU if there is one.
#include "picture.hpp"

#include <sinter/sinter.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <random>

namespace {

using sinter::Device;
using sinter::DType;
using sinter::Tensor;

constexpr int palette_size = 8;
constexpr int steps = 30;
// More pixels than this would not change the palette, and unfused they need gigabytes.
constexpr std::int64_t most_pixels_to_fit = 1 << 20;

// Throughout, `pixels` is [pixel, channel], `palette` is [entry, channel], and `visible` is [pixel].

// [pixel, entry]
Tensor squared_distances(const Tensor& pixels, const Tensor& palette) {
  const Tensor difference = expand_dims(pixels, 1) - palette;
  return sum(difference * difference, -1);
}

// [pixel, entry, 1]: whether the entry is the one nearest to the pixel.
Tensor is_nearest(const Tensor& pixels, const Tensor& palette) {
  const Tensor nearest = argmin(squared_distances(pixels, palette), -1, sinter::keepdims);
  return expand_dims(nearest == sinter::arange(palette_size, {}, pixels.device()), -1);
}

// One step of k-means: each entry moves to the mean of its pixels, if it has any.
Tensor improved(const Tensor& pixels, const Tensor& visible, const Tensor& palette) {
  const Tensor belongs = is_nearest(pixels, palette) && expand_dims(visible, {1, 2});
  const Tensor count = sum(belongs, 0);
  const Tensor total = sum(where(belongs, expand_dims(pixels, 1), 0), 0);
  return where(count > 0, total / count, palette);
}

Tensor painted(const Tensor& pixels, const Tensor& palette) {
  return astype(sum(where(is_nearest(pixels, palette), round(palette), 0), 1), DType::uint8);
}

// As in k-means++, each entry is a random pixel, likelier the further it is from those already chosen.
Tensor first_palette(const Tensor& pixels, const Tensor& visible) {
  std::mt19937 random(1);
  std::vector<float> draws(pixels.shape(0));
  std::ranges::generate(draws, [&] { return 1e-9F + std::exponential_distribution<float>()(random); });
  const Tensor handicap = sinter::tensor(draws).to(pixels.device());

  std::vector<Tensor> entries;
  Tensor distance = where(visible, 1e6, 0);
  while (entries.size() < palette_size) {
    eval(distance, handicap);
    const auto winner = argmax(distance / handicap).item<std::int64_t>();
    entries.push_back(slice(pixels, 0, winner, winner + 1));
    distance = minimum(distance, squeeze(squared_distances(pixels, entries.back()), 1));
  }
  return sinter::concat(entries);
}

// The median of five calls, after one that compiles.
template <class Call>
double milliseconds(const sinter::Options& options, Call call) {
  const sinter::ContextScope scope{sinter::Context(options)};
  std::array<double, 6> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    call();
    sinter::synchronize();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  return times[3];
}

Tensor fit_palette(const Tensor& colours, const Tensor& alpha) {
  const std::int64_t stride = 1 + (colours.shape(0) - 1) / most_pixels_to_fit;
  const Tensor pixels = astype(slice(colours, 0, 0, {}, stride), DType::float32);
  // With no alpha channel this is `all` of nothing, which is true.
  const Tensor visible = all(slice(alpha, 0, 0, {}, stride) > 0, 1);
  eval(pixels, visible);

  const auto improve = sinter::jit(improved);
  Tensor palette = first_palette(pixels, visible);
  for (int i = 0; i < steps; ++i) palette = improve(pixels, visible, palette);

  std::cout << "The plan for one step of k-means:\n" << improve.explain(pixels, visible, palette) << '\n';
  const auto step = [&] { improve(pixels, visible, palette); };
  const double fused = milliseconds({}, step), unfused = milliseconds({.fuse = false}, step);
  std::cout << std::fixed << std::setprecision(2) << "One step over " << pixels.shape(0)
            << " pixels: " << fused << " ms fused, " << unfused << " ms unfused.\n";
  return palette;
}

void reduce_colours(Picture& picture, Device device) {
  const Tensor on_host =
      sinter::borrow(picture.samples.data(), {picture.width * picture.height, picture.channels});
  const Tensor samples = on_host.to(device);
  eval(samples);
  const int colour_channels = picture.channels < 3 ? 1 : 3;
  const Tensor colours = slice(samples, 1, 0, colour_channels), alpha = slice(samples, 1, colour_channels);

  const Tensor palette = fit_palette(colours, alpha);
  std::cout << "The palette:\n" << astype(round(palette), DType::uint8) << '\n';
  picture.samples = sinter::concat({painted(colours, palette), alpha}, 1).to_vector<std::uint8_t>();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3 || (argc > 1 && argv[1][0] == '-')) {
    std::cerr << "usage: palette [PHOTO [OUT.png]]\n";
    return 2;
  }
  const std::filesystem::path output = argc > 2 ? argv[2] : "palette.png";
  if (std::error_code either_missing; argc > 1 && equivalent(argv[1], output, either_missing))
    throw std::runtime_error("the result would overwrite " + std::string(argv[1]) + "; name another OUT.png");

  Picture picture = argc > 1 ? read_picture(argv[1]) : built_in_picture();
  const Device device = is_available(Device::cuda()) ? Device::cuda() : Device::cpu();
  std::cout << "Reducing " << picture.width << " x " << picture.height << " pixels to " << palette_size
            << " colours on " << device << ".\n\n";
  reduce_colours(picture, device);
  write_png(picture, output);
  std::cout << "Wrote " << absolute(output).string() << '\n';
} catch (const std::exception& error) {
  std::cerr << "palette: " << error.what() << '\n';
  return 1;
}
