#include "jit/stored_family.hpp"

#include "ir/host_code.hpp"
#include "jit/log.hpp"

#include <algorithm>

namespace sinter::runtime {
namespace {

// An entry is this, and then the image: for each literal a byte that says if it is lifted, and if not its
// bits.
std::string pattern_of(std::span<const ir::Literal> literals, const std::vector<bool>& lifted) {
  ByteWriter writer;
  for (std::size_t i = 0; i < literals.size(); ++i) {
    writer.put<std::uint8_t>(lifted[i] ? 1 : 0);
    if (!lifted[i]) writer.put<std::uint64_t>(literals[i].bits);
  }
  return std::move(writer).bytes();
}

// Which literals are lifted, or nothing if one that is built in differs.
std::optional<std::vector<bool>> match_pattern(ByteReader& entry, std::span<const ir::Literal> literals) {
  std::vector<bool> lifted;
  for (const ir::Literal& literal : literals) {
    lifted.push_back(entry.get<std::uint8_t>() != 0);
    if (!lifted.back() && entry.get<std::uint64_t>() != literal.bits) return std::nullopt;
  }
  return lifted;
}

// The toolkit's headers go with NVRTC's version. Others are in quotes, or have a whole path.
bool reads_files(std::string source) {
  std::erase_if(source, [](char c) { return c == ' ' || c == '\t'; });
  return source.find("#include\"") != std::string::npos || source.find("#include</") != std::string::npos;
}

}  // namespace

bool StoredFamily::can_hold(const Target& target, const ir::Loops& loops) {
  if (!loops.host_kernel) return std::ranges::none_of(loops.functions, reads_files, &ir::HostFunction::cuda);
  const KernelDefinition& definition = *loops.host_kernel->definition;
  return target.machine().is_gpu && definition.cuda_options.empty() && !reads_files(definition.cuda);
}

StoredFamily::StoredFamily(DiskCache& disk, const Target& target, const ir::Loops& loops,
                           const ir::Skeleton& skeleton)
    : disk_(disk), target_(target), literals_(skeleton.literals) {
  DiskKey key("kernel", target);
  general_ = key.add_structure(loops, skeleton).hash();
  exact_ = key.add(literals_).hash();
}

std::optional<StoredFamily::Found> StoredFamily::find() const {
  const DiskCache::Name exact{exact_};
  if (std::optional<Found> found = best_of({&exact, 1})) return found;
  return best_of(disk_.list(general_));
}

std::optional<StoredFamily::Found> StoredFamily::best_of(std::span<const DiskCache::Name> names) const {
  std::optional<Found> best;
  for (const DiskCache::Name& name : names) {
    const std::optional<std::string> bytes = disk_.read(name);
    if (!bytes) continue;
    try {
      ByteReader entry(*bytes, "a cache entry");
      std::optional<std::vector<bool>> lifted = match_pattern(entry, literals_);
      if (lifted && (!best || std::ranges::count(*lifted, true) < std::ranges::count(best->lifted, true)))
        best = Found{std::move(*lifted), target_.load(entry.rest())};
    } catch (const FileError& error) {
      log(LogLevel::warning, "a cached kernel is ignored: {}", error.what());
    }
  }
  return best;
}

void StoredFamily::store(const std::vector<bool>& lifted, std::string_view image) const {
  std::string entry = pattern_of(literals_, lifted);
  const bool is_exact = std::ranges::count(lifted, true) == 0;
  const auto name = is_exact ? DiskCache::Name{exact_} : DiskCache::Name{general_, hash_of(entry)};
  disk_.write(name, entry.append(image));
}

}  // namespace sinter::runtime
