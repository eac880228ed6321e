#include "jit/files.hpp"

#include <sinter/error.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

namespace sinter::runtime {
namespace {

constexpr std::string_view temporary_prefix = ".sinter-";
constexpr std::string_view temporary_suffix = ".tmp";
constexpr std::size_t temporary_digits = 16;

[[noreturn]] void fail(std::string_view action, const std::string& path, std::string_view why) {
  throw FileError(fmt::format("cannot {} \"{}\": {}", action, path, why));
}

[[noreturn]] void fail(std::string_view action, const std::string& path, int error = errno) {
  fail(action, path, std::generic_category().message(error));
}

// The system would stop at a null character, and so reach another file.
void check_name(const std::string& path) {
  if (const std::size_t end = path.find('\0'); end != std::string::npos)
    fail("open", path.substr(0, end), "its name goes on after a null character");
}

std::string temporary_beside(const std::string& path) {
  std::random_device random;
  return std::filesystem::path(path).replace_filename(
      fmt::format("{}{:08x}{:08x}{}", temporary_prefix, random(), random(), temporary_suffix));
}

}  // namespace

File::File(std::string path, int flags) : path_(std::move(path)) {
  check_name(path_);
  // Opening a pipe would otherwise wait for its other end.
  descriptor_ = open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor_ < 0) fail((flags & O_CREAT) != 0 ? "create" : "open", path_);
  if (struct stat status{}; fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail("open", path_, "it is not a regular file");
  }
}

File::~File() { close(descriptor_); }

std::int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail("read", path_);
  return status.st_size;
}

void File::resize(std::int64_t size) {
  require_room(size);
  if (ftruncate(descriptor_, size) != 0) fail("write", path_);
}

std::string File::read(std::int64_t offset, std::int64_t count) const {
  if (offset < 0 || count < 0) fail("read", path_, EINVAL);
  std::string bytes(std::clamp<std::int64_t>(size() - offset, 0, count), '\0');
  std::int64_t done = 0;
  while (done < std::ssize(bytes)) {
    const auto got = TEMP_FAILURE_RETRY(pread(descriptor_, &bytes[done], bytes.size() - done, offset + done));
    if (got < 0) fail("read", path_);
    if (got == 0) bytes.resize(done);
    done += got;
  }
  return bytes;
}

void File::append(std::string_view bytes) {
  require_room(size() + std::ssize(bytes));
  while (!bytes.empty()) {
    const auto written = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) fail("write", path_);
    bytes.remove_prefix(written);
  }
}

// Past the process's limit, the system would end it with a signal.
void File::require_room(std::int64_t size) const {
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater(size, limit.rlim_cur))
    fail("write", path_, EFBIG);
}

std::string read_file(const std::string& path) {
  const File file(path, O_RDONLY);
  return file.read(0, file.size());
}

namespace {

// Gives `use` the name of a new file beside this one, and removes that if anything fails.
void with_temporary(const std::string& path, std::string_view bytes, const auto& use) {
  check_name(path);
  // Renaming would replace even a device.
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    fail("write", path, "it is not a regular file");
  const std::string temporary = temporary_beside(path);
  try {
    File(temporary, O_WRONLY | O_CREAT | O_EXCL).append(bytes);
    use(temporary);
  } catch (const FileError& error) {
    unlink(temporary.c_str());
    const std::string_view message = error.what();
    fail("write", path, message.substr(message.rfind(": ") + 2));  // the same cause, for the caller's name
  }
}

}  // namespace

void write_file(const std::string& path, std::string_view bytes) {
  with_temporary(path, bytes, [&](const std::string& temporary) {
    if (rename(temporary.c_str(), path.c_str()) != 0) fail("rename", temporary);
  });
}

void require_writable(const std::string& path) {
  with_temporary(path, {}, [](const std::string& temporary) { unlink(temporary.c_str()); });
}

bool is_temporary_name(std::string_view name) {
  return name.size() == temporary_prefix.size() + temporary_digits + temporary_suffix.size() &&
         name.starts_with(temporary_prefix) && name.ends_with(temporary_suffix);
}

}  // namespace sinter::runtime
