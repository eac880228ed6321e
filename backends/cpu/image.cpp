#include "backends/cpu/image.hpp"

#include "jit/image.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <system_error>

namespace sinter::cpu {
namespace {

// Stored code fills these in.
static_assert(offsetof(runtime::Fault, kind) == 0 && offsetof(runtime::Fault, value) == 8 &&
              offsetof(runtime::Fault, limit) == 16);

constexpr std::uint32_t streams_flag = 1;
constexpr std::uint64_t max_scratch_bytes = std::uint64_t{1} << 40;

bool is_identifier(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

// Through libm's own handle, which also reaches libc, since the host need not have it among its global
// symbols.
void* find_import(const std::string& name) {
  static void* const libm = dlopen(LIBM_SO, RTLD_NOW | RTLD_LOCAL);
  void* const address = libm != nullptr ? dlsym(libm, name.c_str()) : nullptr;
  if (address == nullptr)
    throw FileError(fmt::format("a kernel's image calls {}, which the C library does not have", name));
  return address;
}

[[noreturn]] void cannot_map(std::size_t bytes, int error) {
  if (error == ENOMEM)
    throw MemoryError(fmt::format("out of memory: cannot map {} bytes of code on cpu", bytes));
  throw DeviceError("cpu: the system refuses memory for a kernel's code: " +
                    std::generic_category().message(error));
}

}  // namespace

std::string encode(const Image& image, const Isa& isa) {
  runtime::ByteWriter writer = runtime::begin_image(runtime::ImageKind::x86_64);
  writer.put<std::uint32_t>(isa.x86_level);
  writer.put<std::uint32_t>(image.streams ? streams_flag : 0);
  writer.put<std::uint32_t>(image.code.entry);
  writer.put<std::uint64_t>(image.scratch_bytes);
  writer.put_string(image.code.bytes);
  writer.put<std::uint32_t>(image.code.imports.size());
  for (const auto& [slot, name] : image.code.imports) {
    writer.put<std::uint32_t>(slot);
    writer.put_string(name);
  }
  return std::move(writer).bytes();
}

Image decode(std::string_view bytes, const Isa& isa) {
  runtime::ByteReader reader = runtime::open_image(bytes, runtime::ImageKind::x86_64, name_of(isa.id));
  if (const auto level = reader.get<std::uint32_t>(); level != isa.x86_level)
    throw FileError(fmt::format("a kernel's image is for level {} of x86-64, but {} is level {}", level,
                                name_of(isa.id), isa.x86_level));
  const auto flags = reader.get<std::uint32_t>();
  reader.require((flags & ~streams_flag) == 0, "it has an unknown flag");
  FlatCode code;
  code.entry = reader.get<std::uint32_t>();
  const auto scratch_bytes = reader.get<std::uint64_t>();
  reader.require(scratch_bytes <= max_scratch_bytes && scratch_bytes % scratch_alignment == 0,
                 "its scratch memory has an impossible size");
  code.bytes = reader.get_string();
  reader.require(code.entry < code.bytes.size(), "it starts outside its code");
  code.imports.resize(reader.get_count(2 * sizeof(std::uint32_t)));
  for (auto& [slot, name] : code.imports) {
    slot = reader.get<std::uint32_t>();
    name = reader.get_string();
    reader.require(slot + sizeof(void*) <= code.bytes.size(), "an import lies outside its code");
    reader.require(is_identifier(name), "an import has an impossible name");
  }
  reader.finish();
  return {std::move(code), static_cast<std::int64_t>(scratch_bytes), flags == streams_flag};
}

MachineCode map(const Image& image) {
  const std::size_t size = image.code.bytes.size();
  void* const pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) cannot_map(size, errno);
  std::shared_ptr<void> memory(pages, [size](void* unused) { munmap(unused, size); });

  auto* const start = static_cast<char*>(pages);
  std::ranges::copy(image.code.bytes, start);
  for (const auto& [slot, name] : image.code.imports) {
    const auto address = reinterpret_cast<std::uintptr_t>(find_import(name));
    std::memcpy(start + slot, &address, sizeof address);
  }
  if (mprotect(pages, size, PROT_READ | PROT_EXEC) != 0) cannot_map(size, errno);
  return {.entry = reinterpret_cast<MachineCode::Entry>(start + image.code.entry),
          .scratch_bytes = image.scratch_bytes,
          .memory = std::move(memory)};
}

}  // namespace sinter::cpu
