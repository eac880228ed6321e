// Bounds-checked reading of 64-bit ELF files, which both compilers make.
#pragma once

#include "jit/bytes.hpp"

#include <elf.h>

#include <cstring>
#include <vector>

namespace sinter::runtime {

// It does not copy the bytes. Its members throw FileError.
class ElfFile {
 public:
  explicit ElfFile(std::string_view bytes) : bytes_(bytes), header_(table<Elf64_Ehdr>(0, 1).front()) {
    if (!bytes.starts_with(ELFMAG) || header_.e_ident[EI_CLASS] != ELFCLASS64)
      throw FileError("compiled code is damaged: it is not a 64-bit ELF file");
  }

  const Elf64_Ehdr& header() const { return header_; }
  std::vector<Elf64_Shdr> sections() const { return table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum); }
  std::vector<Elf64_Phdr> segments() const { return table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum); }

  std::string_view contents(const Elf64_Shdr& section) const {
    return part(section.sh_offset, section.sh_size);
  }

  template <class Row>
  std::vector<Row> rows(const Elf64_Shdr& section) const {
    return table<Row>(section.sh_offset, section.sh_size / sizeof(Row));
  }

 private:
  std::string_view part(std::uint64_t offset, std::uint64_t size) const {
    ByteReader reader(bytes_, "compiled code");
    reader.get_raw(offset);
    return reader.get_raw(size);
  }

  template <class Row>
  std::vector<Row> table(std::uint64_t offset, std::uint64_t count) const {
    const std::string_view bytes = part(offset, count * sizeof(Row));
    std::vector<Row> rows(count);
    if (count > 0) std::memcpy(rows.data(), bytes.data(), bytes.size());
    return rows;
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
};

}  // namespace sinter::runtime
