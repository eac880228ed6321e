// Whole files. A failure is a FileError that names the path and the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::runtime {

std::string read_file(const std::string& path);

// Writes a temporary file beside it and renames that, so a reader finds the old contents or the new. It does
// not wait for the disk, so what must survive a power cut needs a checksum.
void write_file(const std::string& path, std::string_view bytes);

// Throws as write_file would, and leaves nothing behind.
void require_writable(const std::string& path);

// Whether this is the name of such a temporary file, which a process leaves behind if it is killed.
bool is_temporary_name(std::string_view name);

// A regular file, open until the end of the scope.
class File {
 public:
  // The flags are those of open(2).
  File(std::string path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::int64_t size() const;
  void resize(std::int64_t size);
  // Fewer bytes if the file ends sooner.
  std::string read(std::int64_t offset, std::int64_t count) const;
  void append(std::string_view bytes);

 private:
  void require_room(std::int64_t size) const;

  std::string path_;
  int descriptor_;
};

}  // namespace sinter::runtime
