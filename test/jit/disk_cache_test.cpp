#include "jit/disk_cache.hpp"

#include "jit/build_id.hpp"
#include "jit/files.hpp"
#include "test/support/catch.hpp"
#include "test/support/folder.hpp"

#include <sinter/context.hpp>

#include <chrono>

namespace sinter::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Each entry takes one block.
class Folder : public sinter::testing::TemporaryFolder {
 public:
  explicit Folder(std::int64_t blocks) { DiskCache::set_limit(blocks * 4096); }
  ~Folder() { DiskCache::set_limit(CacheLimits{}.disk_bytes); }

  void write(std::uint64_t number) const { cache.write({{number << 56, 0}}, std::to_string(number)); }
  bool has(std::uint64_t number) const { return cache.read({{number << 56, 0}}) == std::to_string(number); }
  void let_pass(std::chrono::seconds time) const {
    for (const std::string& file : files()) fs::last_write_time(file, fs::last_write_time(file) - time);
  }

  DiskCache& cache = *DiskCache::at(path());
};

TEST_CASE("A folder has one cache, however it is spelt", "[disk]") {
  const Folder folder(8);
  CHECK(DiskCache::at(folder.path() + "/.//") == &folder.cache);
}

TEST_CASE("The entries that were used longest ago go first", "[disk]") {
  const Folder folder(8);
  for (int number = 0; number < 8; ++number) {
    folder.write(number);
    folder.let_pass(10s);
  }
  CHECK(folder.files(".sinter").size() == 8);
  CHECK(folder.has(0));
  folder.write(8);
  for (int number = 0; number <= 8; ++number) CHECK(folder.has(number) == (number != 1 && number != 2));

  folder.cache.write({{}, {1, 1}}, std::string(8 * 4096, 'x'));
  CHECK(folder.files(".sinter").size() == 7);  // what can never fit pushes nothing out
}

TEST_CASE("The bound holds when the ledger is lost or the limit falls", "[disk]") {
  const Folder folder(8);
  for (int number = 0; number < 40; ++number) {
    if (number % 5 == 0) fs::remove(folder / "sinter-usage");
    folder.write(number);
    CHECK(folder.files(".sinter").size() <= 8);
  }
  DiskCache::set_limit(0);
  folder.write(40);
  CHECK(folder.files(".sinter").empty());
}

TEST_CASE("Only entries and stale temporary files are ever removed", "[disk]") {
  const Folder folder(1);
  folder.write(0);
  const std::string entry = folder.files(".sinter").at(0);
  const std::vector others{folder / "notes.sinter", folder / "00/notes.sinter",
                           folder / "00/.sinter-notes.tmp", entry + ".bak",
                           folder / fs::path(entry).filename()};
  for (const std::string& file : others) write_file(file, "mine");
  const std::string stale = folder / "00/.sinter-0123456789abcdef.tmp";
  write_file(stale, "half");
  folder.let_pass(1h);
  const std::string fresh = folder / "00/.sinter-fedcba9876543210.tmp";
  write_file(fresh, "half");

  folder.write(1);
  CHECK_FALSE(fs::exists(entry));
  CHECK_FALSE(fs::exists(stale));
  CHECK(fs::exists(fresh));
  for (const std::string& file : others) CHECK(read_file(file) == "mine");
}

TEST_CASE("A group lists its members, and an entry is good only under its own name", "[disk]") {
  const Folder folder(8);
  folder.write(0);
  const std::string first = read_file(folder.files(".sinter").at(0));
  folder.cache.write({{0, 1}, {2, 3}}, "member");
  const std::vector<DiskCache::Name> members = folder.cache.list({0, 1});
  REQUIRE(members.size() == 1);
  CHECK(folder.cache.read(members[0]) == "member");

  for (const std::string& file : folder.files(".sinter")) write_file(file, first);
  CHECK(folder.has(0));
  CHECK_FALSE(folder.cache.read(members[0]).has_value());
}

TEST_CASE("A build has one id, in memory and in its file", "[disk]") {
  const std::string own = build_id_at(reinterpret_cast<const void*>(&build_id_at));
  CHECK_FALSE(own.empty());
  CHECK(build_id_of("/proc/self/exe") == own);
  CHECK(build_id_of("/bin/sh") != own);

  const Folder folder(8);
  CHECK(build_id_of(folder / "library").empty());
  write_file(folder / "library", "it has no note");
  const std::string stamp = build_id_of(folder / "library");
  folder.let_pass(1s);
  CHECK(build_id_of(folder / "library") != stamp);
}

}  // namespace
}  // namespace sinter::runtime
