#include "backends/cpu/flatten.hpp"

#include "ir/support.hpp"
#include "jit/elf.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace sinter::cpu {
namespace {

constexpr std::int64_t page_bytes = 4096;
// `jmp [rip + 2]` and two bytes of padding, which the address of an import follows.
constexpr std::string_view jump_to_next_word{"\xff\x25\x02\x00\x00\x00\xcc\xcc", 8};

class Linker {
 public:
  explicit Linker(std::string_view object) : elf_(object), sections_(elf_.sections()) {}

  FlatCode link() && {
    ensure(elf_.header().e_machine == EM_X86_64, "an object is not for x86-64");
    for (std::size_t index = 0; index < sections_.size(); ++index) place(index);

    const auto table = std::ranges::find(sections_, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    ensure(table != sections_.end(), "an object has no symbols");
    symbols_ = elf_.rows<Elf64_Sym>(*table);
    names_ = elf_.contents(sections_.at(table->sh_link));
    const auto entry = std::ranges::find_if(symbols_, [](const Elf64_Sym& symbol) {
      return symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC) && symbol.st_shndx != SHN_UNDEF;
    });
    ensure(entry != symbols_.end(), "an object has no function");
    flat_.entry = address_of(*entry);

    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || !starts_.contains(section.sh_info)) continue;
      for (const Elf64_Rela& relocation : elf_.rows<Elf64_Rela>(section))
        relocate(relocation, starts_.at(section.sh_info));
    }
    return std::move(flat_);
  }

 private:
  std::int64_t append(std::string_view bytes, std::int64_t alignment) {
    const std::int64_t start = round_up(std::ssize(flat_.bytes), alignment);
    flat_.bytes.resize(start);
    flat_.bytes += bytes;
    return start;
  }

  // Nothing unwinds through a kernel, so the tables for that are left out.
  void place(std::size_t index) {
    const Elf64_Shdr& section = sections_[index];
    if ((section.sh_flags & SHF_ALLOC) == 0 || section.sh_type == SHT_X86_64_UNWIND) return;
    ensure(section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_WRITE) == 0 &&
               section.sh_addralign <= page_bytes,
           "an object has more than instructions and constants");
    starts_[index] = append(elf_.contents(section),
                            std::max<std::int64_t>(static_cast<std::int64_t>(section.sh_addralign), 1));
  }

  // The address of an import is that of a jump to it.
  std::int64_t address_of(const Elf64_Sym& symbol) {
    if (symbol.st_shndx == SHN_UNDEF) return slot_of(symbol) - std::ssize(jump_to_next_word);
    ensure(starts_.contains(symbol.st_shndx), "an object refers to a section that is not loaded");
    return starts_.at(symbol.st_shndx) + static_cast<std::int64_t>(symbol.st_value);
  }

  std::int64_t slot_of(const Elf64_Sym& symbol) {
    std::string_view name = names_.substr(symbol.st_name);
    name = name.substr(0, name.find('\0'));
    const auto known = std::ranges::find(flat_.imports, name, &FlatCode::Import::name);
    if (known != flat_.imports.end()) return known->slot;
    append(jump_to_next_word, 16);
    const std::int64_t slot = append(std::string(sizeof(std::uint64_t), '\0'), 8);
    flat_.imports.push_back({static_cast<std::uint32_t>(slot), std::string(name)});
    return slot;
  }

  std::int64_t destination_of(const Elf64_Rela& relocation) {
    const Elf64_Sym& symbol = symbols_.at(ELF64_R_SYM(relocation.r_info));
    const auto type = ELF64_R_TYPE(relocation.r_info);
    if (type == R_X86_64_PLT32 || (type == R_X86_64_PC32 && symbol.st_shndx != SHN_UNDEF))
      return address_of(symbol);
    internal_error(fmt::format("an object has a relocation of type {}", type));
  }

  // Each is a 32-bit distance from its own place.
  void relocate(const Elf64_Rela& relocation, std::int64_t section_start) {
    const std::int64_t place = section_start + static_cast<std::int64_t>(relocation.r_offset);
    runtime::ByteWriter distance;
    distance.put<std::int32_t>(
        static_cast<std::int32_t>(destination_of(relocation) + relocation.r_addend - place));
    flat_.bytes.replace(place, distance.bytes().size(), distance.bytes());
  }

  runtime::ElfFile elf_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
  std::map<std::size_t, std::int64_t> starts_;  // of the sections that are loaded
  FlatCode flat_;
};

}  // namespace

FlatCode flatten(std::string_view object) { return Linker(object).link(); }

}  // namespace sinter::cpu
