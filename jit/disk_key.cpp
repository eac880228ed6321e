#include "jit/disk_key.hpp"

#include "ir/host_code.hpp"
#include "jit/build_id.hpp"
#include "jit/version.hpp"

namespace sinter::runtime {
namespace {

const std::string& own_build() {
  static const auto* const id = new std::string(build_id_at(reinterpret_cast<const void*>(&own_build)));
  return *id;
}

}  // namespace

DiskKey::DiskKey(std::string_view purpose, const Target& target) {
  add(purpose).add(SINTER_VERSION).add(own_build()).add(target.name()).add(target.toolchain());
}

DiskKey& DiskKey::add(std::int64_t number) {
  writer_.put<std::int64_t>(number);
  return *this;
}

DiskKey& DiskKey::add(std::string_view text) {
  writer_.put_string(text);
  return *this;
}

DiskKey& DiskKey::add(std::span<const ir::Literal> literals) {
  add(std::ssize(literals));
  for (const ir::Literal& literal : literals) writer_.put<std::uint64_t>(literal.bits);
  return *this;
}

DiskKey& DiskKey::add_structure(const ir::Loops& loops, const ir::Skeleton& skeleton) {
  for (const auto& function : loops.functions) add(function->name).add(function->cuda);
  if (loops.host_kernel) {
    add(loops.host_kernel->definition->name).add(loops.host_kernel->definition->cuda);
    for (const ir::Binding& binding : loops.host_kernel->bindings) add(binding.name);
  }
  add(std::ssize(skeleton.structure));
  for (const std::int64_t word : skeleton.structure) add(word);
  return *this;
}

}  // namespace sinter::runtime
