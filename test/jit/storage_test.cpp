// Fields, hashes and files.
#include "jit/bytes.hpp"
#include "jit/files.hpp"
#include "jit/hash.hpp"
#include "test/support/catch.hpp"
#include "test/support/folder.hpp"

#include <sys/stat.h>

namespace sinter::runtime {
namespace {

using namespace std::string_literals;

TEST_CASE("Fields are little-endian, and are not read past their end", "[storage]") {
  ByteWriter writer;
  writer.put<std::uint16_t>(0x0102);
  writer.put<std::int32_t>(-2);
  writer.put_string("abc");
  CHECK(writer.bytes() == "\2\1\xfe\xff\xff\xff\3\0\0\0abc"s);

  ByteReader reader(writer.bytes(), "it");
  CHECK(reader.get<std::uint16_t>() == 0x0102);
  CHECK(reader.get<std::int32_t>() == -2);
  CHECK_THROWS_AS(reader.finish(), FileError);
  CHECK(ByteReader(reader).get_count(1) == 3);
  CHECK_THROWS_AS(ByteReader(reader).get_count(2), FileError);
  CHECK(reader.get_string() == "abc");
  reader.finish();
  CHECK_THROWS_WITH(reader.get<std::uint8_t>(), "it is damaged: it ends too soon");
}

TEST_CASE("Hashes are XXH3's", "[storage]") {
  CHECK(checksum_of("") == 0x2d06800538d394c2);
  CHECK(to_string(hash_of("")) == "99aa06d3014798d86001c324468d497f");
}

TEST_CASE("A file is replaced whole, and a failure names it", "[storage]") {
  const sinter::testing::TemporaryFolder folder;
  for (const std::string& bytes : {std::string(100'000, 'x'), "a\0b"s, ""s}) {
    write_file(folder / "file", bytes);
    CHECK(read_file(folder / "file") == bytes);
  }
  const std::string missing = folder / "no/file";
  CHECK_THROWS_WITH(read_file(missing), "cannot open \"" + missing + "\": No such file or directory");
  CHECK_THROWS_WITH(write_file(missing, "x"), "cannot write \"" + missing + "\": No such file or directory");

  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  for (const std::string& path : {folder.path(), folder / "pipe", folder / "file\0more"s}) {
    CHECK_THROWS_AS(read_file(path), FileError);
    CHECK_THROWS_AS(write_file(path, "x"), FileError);
  }
  CHECK(folder.files() == std::vector{folder / "file"});
}

}  // namespace
}  // namespace sinter::runtime
