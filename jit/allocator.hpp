// Taking memory from an Allocator, which may be the host's.
#pragma once

#include <sinter/context.hpp>

#include <cstdint>
#include <memory>

namespace sinter::runtime {

// Null if the device is to use sinter's own memory.
inline std::shared_ptr<Allocator> host_allocator(const Options& options, Device device) {
  return options.allocator && options.allocator->serves(device) ? options.allocator : nullptr;
}

// Null if there is no room. Throws ValueError for an address that is not aligned.
void* try_allocate(Allocator& allocator, std::int64_t bytes, Device device, CUstream_st* stream);

[[noreturn]] void throw_out_of_memory(std::int64_t bytes, Device device);

}  // namespace sinter::runtime
