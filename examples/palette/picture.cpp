// Reads and writes pictures with stb, and draws the built-in one.
#include "picture.hpp"

#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <memory>
#include <system_error>

namespace {

using Colour = std::array<double, 3>;

Colour blend(Colour from, const Colour& to, double share) {
  for (std::size_t c = 0; c < from.size(); ++c)
    from[c] = std::lerp(from[c], to[c], std::clamp(share, 0.0, 1.0));
  return from;
}

// Both coordinates are in picture heights, from the top left.
Colour sunset_at(double x, double y) {
  const double from_sun = std::hypot(x - 0.9, y - 0.42);
  Colour colour = blend(blend({25, 40, 110}, {215, 85, 110}, y / 0.4), {255, 170, 60}, (y - 0.35) / 0.25);
  colour = blend(colour, {255, 245, 200}, std::exp(14 * (0.08 - from_sun)));
  for (int hill = 0; hill < 4; ++hill) {
    const double ridge =
        0.55 + 0.11 * hill + 0.05 * std::sin(4 * x + 2 * hill) + 0.012 * std::sin(17 * x - hill);
    if (y > ridge)
      colour = blend(blend({135, 90, 140}, {30, 110, 70}, hill / 3.0), {5, 20, 30}, 3 * (y - ridge));
  }
  return colour;
}

}  // namespace

Picture read_picture(const std::filesystem::path& path) {
  std::FILE* const file = std::fopen(path.c_str(), "rb");
  if (file == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
  Picture picture;
  const std::unique_ptr<stbi_uc, void (*)(void*)> samples(
      stbi_load_from_file(file, &picture.width, &picture.height, &picture.channels, 0), stbi_image_free);
  std::fclose(file);
  if (!samples)
    throw std::runtime_error("cannot read " + path.string() + ": it is not an intact PNG or JPEG");
  picture.samples.assign(samples.get(),
                         samples.get() + std::int64_t{picture.width} * picture.height * picture.channels);
  return picture;
}

void write_png(const Picture& picture, const std::filesystem::path& path) {
  // Through a stream, since stb's own writer overlooks a full disk.
  std::ofstream file(path, std::ios::binary);
  const auto append = [](void* file, void* bytes, int count) {
    static_cast<std::ofstream*>(file)->write(static_cast<const char*>(bytes), count);
  };
  const bool encoded = file && stbi_write_png_to_func(append, &file, picture.width, picture.height,
                                                      picture.channels, picture.samples.data(), 0) != 0;
  file.close();
  if (!encoded || !file)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

Picture built_in_picture() {
  Picture picture{.width = 960, .height = 640, .channels = 3, .samples = {}};
  const double pixel = 1.0 / picture.height;
  for (int y = 0; y < picture.height; ++y)
    for (int x = 0; x < picture.width; ++x)
      for (const double sample : sunset_at(x * pixel, y * pixel))
        picture.samples.push_back(std::lround(sample));
  return picture;
}
