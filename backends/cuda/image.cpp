#include "backends/cuda/image.hpp"

#include "jit/elf.hpp"
#include "jit/image.hpp"

#include <fmt/format.h>

#include <utility>

namespace sinter::cuda {
namespace {

constexpr int max_generation = 999;
constexpr int max_threads = 1024;
constexpr int max_cluster = 16;

// The driver is not told a cubin's length, and reads as far as its tables say.
void check_tables(std::string_view cubin) {
  const runtime::ElfFile elf(cubin);
  elf.segments();
  for (const Elf64_Shdr& section : elf.sections())
    if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOOS) elf.contents(section);
}

}  // namespace

std::string encode(const Image& image) {
  runtime::ByteWriter writer = runtime::begin_image(runtime::ImageKind::cubin);
  for (const int field : {image.architecture, image.generation, image.words, image.threads, image.cluster})
    writer.put<std::uint32_t>(field);
  writer.put_string(image.cubin);
  return std::move(writer).bytes();
}

Image decode(std::string_view bytes, int architecture) {
  runtime::ByteReader reader =
      runtime::open_image(bytes, runtime::ImageKind::cubin, fmt::format("sm_{}", architecture));
  if (const auto found = reader.get<std::uint32_t>(); std::cmp_not_equal(found, architecture))
    throw FileError(fmt::format("a kernel's image is for sm_{}, not for sm_{}", found, architecture));
  const auto field = [&](std::uint32_t least, std::uint32_t most, std::string_view otherwise) {
    const auto value = reader.get<std::uint32_t>();
    reader.require(value >= least && value <= most, otherwise);
    return static_cast<int>(value);
  };
  Image image{.architecture = architecture,
              .generation = field(1, max_generation, "its compiler has an impossible version"),
              .words = field(0, max_parameters - 1, "it has too many arguments"),
              .threads = field(1, max_threads, "its blocks have an impossible size"),
              .cluster = field(1, max_cluster, "its clusters have an impossible size"),
              .cubin = std::string(reader.get_string())};
  reader.finish();
  check_tables(image.cubin);
  return image;
}

}  // namespace sinter::cuda
