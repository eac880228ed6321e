#include "backends/cuda/image.hpp"

#include "jit/elf.hpp"
#include "jit/image.hpp"

#include <fmt/format.h>

#include <span>
#include <utility>
#include <vector>

namespace sinter::cuda {
namespace {

using runtime::ImageKind;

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
  runtime::ByteWriter writer = begin_image(image.is_custom ? ImageKind::custom_cubin : ImageKind::cubin);
  for (const int field : {image.architecture, image.generation, image.words, image.block[0]})
    writer.put<std::uint32_t>(field);
  for (const int field :
       image.is_custom ? std::vector{image.block[1], image.block[2]} : std::vector{image.cluster})
    writer.put<std::uint32_t>(field);
  writer.put_string(image.cubin);
  return std::move(writer).bytes();
}

Image decode(std::string_view bytes, int architecture) {
  const bool is_custom = bytes.starts_with(begin_image(ImageKind::custom_cubin).bytes());
  runtime::ByteReader reader = open_image(bytes, is_custom ? ImageKind::custom_cubin : ImageKind::cubin,
                                          fmt::format("sm_{}", architecture));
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
              .is_custom = is_custom};
  for (int& extent : std::span(image.block).first(is_custom ? 3 : 1))
    extent = field(1, max_threads, "its blocks have an impossible size");
  if (!is_custom) image.cluster = field(1, max_cluster, "its clusters have an impossible size");
  image.cubin = reader.get_string();
  reader.finish();
  check_tables(image.cubin);
  return image;
}

}  // namespace sinter::cuda
