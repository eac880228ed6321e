#include "jit/build_id.hpp"

#include "ir/support.hpp"
#include "jit/elf.hpp"
#include "jit/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <span>

namespace sinter::runtime {
namespace {

// The table of segments follows the file's header.
constexpr std::int64_t header_bytes = 4096;

// Empty if these notes have none.
std::string_view id_among(std::string_view notes, std::uint64_t alignment) {
  const auto padded = [&](std::size_t size) -> std::size_t {
    return round_up(static_cast<std::int64_t>(size), alignment == 8 ? 8 : 4);
  };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note;
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = padded(sizeof note + note.n_namesz);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with(ELF_NOTE_GNU))
      return notes.substr(start, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), padded(start + note.n_descsz)));
  }
  return {};
}

std::string stamp_of(const char* path) {
  struct stat status{};
  if (stat(path, &status) != 0) return {};
  return fmt::format("{} bytes at {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

struct Search {
  std::uintptr_t address;
  std::string_view id = {};
  const char* path = "";
};

int visit_object(dl_phdr_info* object, std::size_t /*size*/, void* data) {
  Search& search = *static_cast<Search*>(data);
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto holds_address = [&](const auto& segment) {
    return segment.p_type == PT_LOAD &&
           search.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_address)) return 0;
  search.path = *object->dlpi_name != '\0' ? object->dlpi_name : "/proc/self/exe";
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || !search.id.empty()) continue;
    const auto* const notes = std::bit_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    search.id = id_among({notes, segment.p_memsz}, segment.p_align);
  }
  return 1;
}

}  // namespace

std::string build_id_at(const void* address) {
  Search search{reinterpret_cast<std::uintptr_t>(address)};
  dl_iterate_phdr(visit_object, &search);
  return search.id.empty() ? stamp_of(search.path) : std::string(search.id);
}

std::string build_id_of(const std::string& path) {
  try {
    const File file(path, O_RDONLY);
    const std::string header = file.read(0, header_bytes);
    for (const Elf64_Phdr& segment : ElfFile(header).segments()) {
      if (segment.p_type != PT_NOTE) continue;
      const std::string notes =
          file.read(static_cast<std::int64_t>(segment.p_offset), static_cast<std::int64_t>(segment.p_filesz));
      if (const std::string_view id = id_among(notes, segment.p_align); !id.empty()) return std::string(id);
    }
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): its stamp will do
  }
  return stamp_of(path.c_str());
}

}  // namespace sinter::runtime
