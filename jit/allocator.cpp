#include "jit/allocator.hpp"

#include <sinter/error.hpp>

#include <fmt/format.h>

#include <new>

namespace sinter::runtime {

void* try_allocate(Allocator& allocator, std::int64_t bytes, Device device, CUstream_st* stream) {
  void* memory = nullptr;
  try {
    memory = allocator.allocate(bytes, device, stream);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  if (reinterpret_cast<std::uintptr_t>(memory) % Allocator::alignment == 0) return memory;
  allocator.deallocate(memory, bytes, device, stream);
  throw ValueError(fmt::format("Allocator: memory must be aligned to {} bytes, but {} was given on {}",
                               Allocator::alignment, memory, to_string(device)));
}

void throw_out_of_memory(std::int64_t bytes, Device device) {
  throw MemoryError(fmt::format("out of memory: cannot allocate {} bytes on {}", bytes, to_string(device)));
}

}  // namespace sinter::runtime
