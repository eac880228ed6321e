#include "jit/disk_cache.hpp"

#include "ir/support.hpp"
#include "jit/bytes.hpp"
#include "jit/files.hpp"
#include "jit/log.hpp"

#include <sinter/context.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <filesystem>
#include <map>
#include <memory>

namespace sinter::runtime {
namespace {

namespace fs = std::filesystem;
using Name = DiskCache::Name;

// Room is counted as most file systems give it out.
constexpr std::int64_t block_bytes = 4096;
// Groups are spread over so many subfolders, to keep listing one quick.
constexpr int shards = 256;
// A temporary file that is this old has lost its writer.
constexpr std::time_t stale_seconds = 600;

constinit std::atomic<std::int64_t> limit_in_blocks = CacheLimits{}.disk_bytes / block_bytes;

std::string file_name_of(const Name& name) {
  return fmt::format("{}-{}.sinter", to_string(name.group), to_string(name.member));
}

// Nothing unless the file is an entry.
std::optional<Name> name_of(std::string_view file) {
  if (file.size() < 65) return std::nullopt;
  const auto word_at = [&](std::size_t start) {
    std::uint64_t word = 0;
    std::from_chars(file.data() + start, file.data() + start + 16, word, 16);
    return word;
  };
  const Name name{{word_at(0), word_at(16)}, {word_at(33), word_at(49)}};
  return file == file_name_of(name) ? std::optional(name) : std::nullopt;
}

// It covers the name too, so that an entry is good under no other.
std::uint64_t seal_of(const Name& name, std::string_view bytes) {
  return checksum_of(file_name_of(name)) ^ checksum_of(bytes);
}

std::vector<fs::path> files_in(const std::string& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end; file.increment(error))
    files.push_back(file->path());
  return files;
}

std::optional<struct stat> status_if_regular(const fs::path& file) {
  struct stat status{};
  return lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? std::optional(status) : std::nullopt;
}

void remove_if_stale(const fs::path& file) {
  if (!is_temporary_name(file.filename().native())) return;
  const std::optional<struct stat> status = status_if_regular(file);
  if (status && status->st_mtime < std::time(nullptr) - stale_seconds) unlink(file.c_str());
}

void make_folder(const fs::path& folder, mode_t mode) {
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  if (mkdir(folder.c_str(), mode) == 0 || errno == EEXIST) return;
  if (!error) error.assign(errno, std::generic_category());
  throw FileError(fmt::format("cannot create \"{}\": {}", folder.native(), error.message()));
}

}  // namespace

DiskCache* DiskCache::at(const std::string& folder) {
  std::error_code error;
  fs::path path;
  for (const fs::path& part : fs::absolute(folder, error))
    if (!part.empty() && part != ".") path /= part;
  if (error) {
    log(LogLevel::warning, "the cache folder \"{}\" is not used, since there is no working directory: {}",
        folder, error.message());
    return nullptr;
  }

  struct Registry {
    std::mutex mutex;
    std::map<std::string, std::unique_ptr<DiskCache>> caches;
  };
  static auto* const registry = new Registry;
  const std::scoped_lock lock(registry->mutex);
  std::unique_ptr<DiskCache>& cache = registry->caches[path];
  if (!cache) cache.reset(new DiskCache(path));
  return cache.get();
}

void DiskCache::set_limit(std::int64_t bytes) { limit_in_blocks = bytes / block_bytes; }

std::string DiskCache::shard_of(Hash group) const {
  return fmt::format("{}/{:02x}", folder_, group.high >> 56);
}

std::optional<std::string> DiskCache::read(const Name& name) const {
  const std::string path = shard_of(name.group) + '/' + file_name_of(name);
  if (access(path.c_str(), R_OK) != 0) return std::nullopt;
  std::string file;
  try {
    file = read_file(path);
  } catch (const FileError& error) {  // another process may just have removed it
    log(LogLevel::debug, "{}", error.what());
    return std::nullopt;
  }
  ByteReader reader(file, path);
  if (file.size() >= sizeof(std::uint64_t)) {
    if (const auto seal = reader.get<std::uint64_t>(); seal == seal_of(name, reader.rest())) {
      utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // its time is that of its last use
      return std::string(reader.rest());
    }
  }
  log(LogLevel::warning, "the cache entry \"{}\" is damaged, and is dropped", path);
  unlink(path.c_str());
  return std::nullopt;
}

std::vector<Name> DiskCache::list(Hash group) const {
  const std::string prefix = to_string(group);
  std::vector<Name> names;
  for (const fs::path& path : files_in(shard_of(group))) {
    const std::string file = path.filename();
    if (const auto name = file.starts_with(prefix) ? name_of(file) : std::nullopt) names.push_back(*name);
  }
  std::ranges::sort(names, {}, &Name::member);
  return names;
}

void DiskCache::write(const Name& name, std::string_view bytes) {
  ByteWriter file;
  file.put<std::uint64_t>(seal_of(name, bytes));
  file.put_raw(bytes);
  const std::int64_t blocks = ceil_div(std::ssize(file.bytes()), block_bytes);
  try {
    make_folder(folder_, 0700);  // whoever can write to it can run code in this process
    File ledger(folder_ + "/sinter-usage", O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
    if (blocks > limit_in_blocks) return account_for(0, ledger);
    const std::string shard = shard_of(name.group);
    make_folder(shard, 0777);
    std::ranges::for_each(files_in(shard), remove_if_stale);
    write_file(shard + '/' + file_name_of(name), file.bytes());
    account_for(blocks, ledger);
  } catch (const FileError& error) {
    if (!has_warned_.exchange(true))
      log(LogLevel::warning, "the cache folder \"{}\" keeps nothing new: {}", folder_, error.what());
  }
}

// The ledger is a file with a byte for each block in use. Processes can add to that with no lock, and the
// entries need counting only when it is new or over the limit, which also corrects it.
void DiskCache::account_for(std::int64_t blocks, File& ledger) {
  const std::scoped_lock lock(ledger_mutex_);
  const bool is_new = ledger.size() == 0;
  ledger.append(std::string(blocks, '\0'));
  const std::int64_t before = ledger.size();
  const std::int64_t limit = limit_in_blocks;
  if (!is_new && before <= limit) return;
  const std::int64_t left = shrink_to(limit - limit / 8);
  const std::int64_t added_meanwhile = std::max<std::int64_t>(ledger.size() - before, 0);
  ledger.resize(left + added_meanwhile);
}

// Gives the blocks that are left.
std::int64_t DiskCache::shrink_to(std::int64_t blocks) const {
  struct Entry {
    std::pair<std::int64_t, std::int64_t> last_use;
    std::int64_t blocks;
    std::string path;
  };
  std::vector<Entry> entries;
  std::int64_t total = 0;
  for (std::uint64_t shard = 0; shard < shards; ++shard) {
    for (const fs::path& file : files_in(shard_of({.high = shard << 56}))) {
      remove_if_stale(file);
      const auto status = name_of(file.filename().native()) ? status_if_regular(file) : std::nullopt;
      if (!status) continue;
      entries.push_back(
          {{status->st_mtim.tv_sec, status->st_mtim.tv_nsec}, ceil_div(status->st_size, block_bytes), file});
      total += entries.back().blocks;
    }
  }
  std::ranges::sort(entries, {}, &Entry::last_use);
  for (const Entry& entry : entries) {
    if (total <= blocks) break;
    unlink(entry.path.c_str());
    total -= entry.blocks;
  }
  return total;
}

}  // namespace sinter::runtime
