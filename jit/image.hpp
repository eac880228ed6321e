// How every kernel's image starts. docs/file-format.md has the layouts.
#pragma once

#include "jit/bytes.hpp"

namespace sinter::runtime {

// Files hold these numbers. A layout never changes: a new one gets a new number.
enum class ImageKind : std::uint8_t { x86_64 = 1, cubin = 2, custom_cubin = 3, matrix_product = 4 };

inline ByteWriter begin_image(ImageKind kind) {
  ByteWriter writer;
  writer.put<std::uint32_t>(static_cast<std::uint32_t>(kind));
  return writer;
}

inline ByteReader open_image(std::string_view image, ImageKind kind, std::string_view target) {
  ByteReader reader(image, "a kernel's image");
  if (const auto found = reader.get<std::uint32_t>(); found != static_cast<std::uint32_t>(kind))
    throw FileError("a kernel's image is of kind " + std::to_string(found) +
                    ", which this version of sinter cannot load for " + std::string(target));
  return reader;
}

}  // namespace sinter::runtime
