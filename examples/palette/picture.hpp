// Pictures in memory and in files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

struct Picture {
  int width = 0;
  int height = 0;
  // Grey, grey and alpha, RGB, or RGB and alpha.
  int channels = 0;
  // Row by row from the top, with each pixel's channels together.
  std::vector<std::uint8_t> samples;
};

// Reads a PNG or JPEG as it is stored: an EXIF orientation is not applied.
Picture read_picture(const std::filesystem::path& path);
void write_png(const Picture& picture, const std::filesystem::path& path);

// A sunset over hills, for when there is no photograph.
Picture built_in_picture();
