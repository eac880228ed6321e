#include "test/guest/process.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

namespace guest {
namespace {

[[noreturn]] void leave(int status, const char* verdict, std::string_view text) {
  std::fprintf(stderr, "%s %.*s\n", verdict, static_cast<int>(text.size()), text.data());
  std::_Exit(status);
}

// Empty if the file has none.
std::string line_with(std::string_view text, const char* path) {
  std::ifstream file(path);
  require(file.is_open(), path);
  for (std::string line; std::getline(file, line);)
    if (line.find(text) != std::string::npos) return line;
  return {};
}

}  // namespace

void require(bool condition, std::string_view what) {
  if (!condition) leave(EXIT_FAILURE, "FAILED", what);
}

void skip(std::string_view why) {
  constexpr int meson_skip_status = 77;
  leave(meson_skip_status, "SKIPPED", why);
}

void run_case(int argc, char** argv, std::initializer_list<Case> cases) {
  for (const Case& each : cases)
    if (argc > 1 && each.name == argv[1]) return each.run();
  require(false, "the first argument names a case");
}

int thread_count() {
  constexpr std::string_view label = "Threads:";
  return std::stoi(line_with(label, "/proc/self/status").substr(label.size()));
}

int mapping_count() {
  std::ifstream file("/proc/self/maps");
  return static_cast<int>(std::count(std::istreambuf_iterator<char>(file), {}, '\n'));
}

long resident_kibibytes() {
  constexpr std::string_view label = "VmRSS:";
  return std::stol(line_with(label, "/proc/self/status").substr(label.size()));
}

bool is_mapped(std::string_view name) { return !line_with(name, "/proc/self/maps").empty(); }

}  // namespace guest
