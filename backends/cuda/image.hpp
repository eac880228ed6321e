// A GPU kernel with all that launching it takes, and its form as bytes. docs/file-format.md has the layout.
#pragma once

#include "ir/matrices.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sinter::cuda {

// Every GPU and driver takes 4 KiB of parameters.
inline constexpr std::size_t max_parameters = 4096 / sizeof(std::uint64_t);

struct Image {
  int architecture = 0;  // 90 for sm_90
  int generation = 0;    // of the compiler: 13 for CUDA 13
  int words = 0;         // that it takes as parameters
  std::array<int, 3> block = {1, 1, 1};
  int cluster = 1;
  // The host's own kernel, which is launched as ir::HostKernel says.
  bool is_custom = false;
  std::optional<ir::MatrixProduct> product = {};
  int shared_bytes = 0;    // dynamic ones, for a product
  std::string cubin = {};  // none if the library multiplies

  bool is_by_library() const { return product && product->is_by_library(); }
};

std::string encode(const Image& image);
// Throws FileError if the bytes are malformed, or are for another architecture.
Image decode(std::string_view bytes, int architecture);

}  // namespace sinter::cuda
