#include "backends/cuda/image.hpp"

#include "ir/dtype.hpp"
#include "jit/elf.hpp"
#include "jit/image.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

namespace sinter::cuda {
namespace {

using runtime::ImageKind;

constexpr int max_generation = 999;
constexpr int max_threads = 1024;
constexpr int max_cluster = 16;
constexpr int max_shared_bytes = 1 << 20;

// The driver is not told a cubin's length, and reads as far as its tables say.
void check_tables(std::string_view cubin) {
  const runtime::ElfFile elf(cubin);
  elf.segments();
  for (const Elf64_Shdr& section : elf.sections())
    if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOOS) elf.contents(section);
}

void check_product(const ir::MatrixProduct& product, int words, const runtime::ByteReader& reader) {
  const auto is_sound = [&](const ir::MatrixProduct::Matrix& matrix) {
    return matrix.word < product.first_size_word &&
           static_cast<std::size_t>(matrix.dtype) < ir::dtype_table.size() && ir::is_float(matrix.dtype);
  };
  reader.require(std::ranges::all_of(product.factors, is_sound) && is_sound(product.result) &&
                     product.first_size_word + std::ssize(ir::MatrixWords{}) <= words,
                 "its product has no sound matrices");
  reader.require(product.is_by_library() || std::ranges::min(product.tile) > 0, "its product has no tile");
}

ImageKind kind_of(const Image& image) {
  return image.is_custom ? ImageKind::custom_cubin
         : image.product ? ImageKind::matrix_product
                         : ImageKind::cubin;
}

ImageKind kind_of(std::string_view bytes) {
  for (const ImageKind kind : {ImageKind::custom_cubin, ImageKind::matrix_product})
    if (bytes.starts_with(begin_image(kind).bytes())) return kind;
  return ImageKind::cubin;
}

}  // namespace

std::string encode(const Image& image) {
  runtime::ByteWriter writer = begin_image(kind_of(image));
  const auto put = [&](auto... fields) {
    (writer.put<std::uint32_t>(static_cast<std::uint32_t>(fields)), ...);
  };
  put(image.architecture, image.generation, image.words, image.block[0]);
  if (image.is_custom) {
    put(image.block[1], image.block[2]);
  } else if (image.product) {
    put(image.shared_bytes);
    for_each_member(*image.product, put);
  } else {
    put(image.cluster);
  }
  writer.put_string(image.cubin);
  return std::move(writer).bytes();
}

Image decode(std::string_view bytes, int architecture) {
  const ImageKind kind = kind_of(bytes);
  const bool is_custom = kind == ImageKind::custom_cubin;
  runtime::ByteReader reader = open_image(bytes, kind, fmt::format("sm_{}", architecture));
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
  if (kind == ImageKind::matrix_product) {
    image.shared_bytes = field(0, max_shared_bytes, "it needs an impossible amount of shared memory");
    for_each_member(image.product.emplace(), [&]<class Member>(Member& member) {
      member = static_cast<Member>(
          field(0, sizeof member == 1 ? 255 : max_parameters, "its product is impossible"));
    });
    check_product(*image.product, image.words, reader);
  }
  if (kind == ImageKind::cubin) image.cluster = field(1, max_cluster, "its clusters have an impossible size");
  image.cubin = reader.get_string();
  reader.finish();
  if (!image.is_by_library()) check_tables(image.cubin);
  return image;
}

}  // namespace sinter::cuda
