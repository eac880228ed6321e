#include "jit/archive.hpp"

#include "jit/bytes.hpp"
#include "jit/hash.hpp"
#include "test/support/catch.hpp"

#include <random>

namespace sinter::runtime {
namespace {

Archive sample() {
  const ir::Binding input{"x", ir::Binding::Kind::input, DType::int8, {0, 0}, {}, -1, 0};
  return {.target = "avx2",
          .sizes = {{2, 3, 10}},
          .arguments = {{DType::float32, false, 16, {{0, 0}, {-1, 7}}}, {DType::float64, true, 8}},
          .constants = {{DType::int16, "abcd"}},
          .kernels = {"an image", Archive::HostKernel{"mine", 1, {input}}},
          .series = {{{.first = 5}}, {{0, 1, 2}, {3, 100, 0, 1, 1, 2, 1}}},
          .scripts = {{0, 1}, {1}},
          .runs = {{0, 0, 0}, {6, 1, 2}}};
}

TEST_CASE("an archive reads back as it was written") {
  const std::string bytes = write_archive(sample());
  const Archive read = read_archive(bytes, "it");
  CHECK(write_archive(read) == bytes);
  using Tape = std::vector<std::int64_t>;
  CHECK(read.tape_of(2) == Tape{5, 5});
  CHECK(read.tape_of(4) == Tape{5, 101});
  CHECK(read.tape_of(7) == Tape{100});
}

TEST_CASE("an archive that is changed behind its checksum is refused, or is safe to look things up in") {
  constexpr std::size_t checksum_at = 20, body_at = 28;
  const std::string sound = write_archive(sample());
  std::mt19937_64 random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string body = sound.substr(body_at);
    for (auto changes = 1 + random() % 3; changes > 0; --changes)
      body[random() % body.size()] = static_cast<char>(random() % 2 == 0 ? random() % 3 : random());
    ByteWriter file;
    file.put_raw(sound.substr(0, checksum_at));
    file.put<std::uint64_t>(checksum_of(body));
    file.put_raw(body);
    try {
      const Archive read = read_archive(file.bytes(), "it");
      for (std::uint32_t which = 0; which < 10; ++which) REQUIRE(read.tape_of(which).size() < body.size());
    } catch (const FileError&) {
      ++refused;
    }
  }
  CHECK(refused > 1000);
}

}  // namespace
}  // namespace sinter::runtime
