// What the file of an exported function holds. docs/file-format.md has its layout, and every later release
// must read what this one writes.
#pragma once

#include "ir/host_code.hpp"
#include "jit/series.hpp"

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace sinter::runtime {

// Its views point into memory that must outlive it.
struct Archive {
  // Each choice of sizes is a case. They are numbered row-major, in the order of the sizes.
  struct Size {
    std::int64_t least;
    std::int64_t step;
    std::int64_t count;

    std::int64_t most() const { return least + step * (count - 1); }
  };
  struct Extent {
    int size = -1;  // if it is dynamic
    std::int64_t fixed = 0;
  };
  struct Argument {
    DType dtype;
    bool is_number;
    int alignment;  // in bytes, of the lowest address that it reaches
    std::vector<Extent> shape = {};
  };
  struct Constant {
    DType dtype;
    std::string_view bytes;
  };
  // A custom kernel on the CPU, whose function the host supplies.
  struct HostKernel {
    std::string name;
    int first_size_word;
    std::vector<ir::Binding> bindings;
  };
  using Kernel = std::variant<std::string_view, HostKernel>;
  // From this case on, cases follow one script, taking its series' entries from this one on.
  struct Run {
    std::uint32_t first_case;
    std::uint32_t script;
    std::uint32_t first_entry;
  };

  // The numbers that say what a call does in this case.
  std::vector<std::int64_t> tape_of(std::uint32_t which_case) const;

  std::string target;
  std::vector<Size> sizes;
  std::vector<Argument> arguments;
  std::vector<Constant> constants;
  std::vector<Kernel> kernels;
  std::vector<Series> series;
  std::vector<std::vector<std::uint32_t>> scripts;  // the series of each number on the tape
  std::vector<Run> runs;
};

inline constexpr std::int64_t max_cases = 1 << 24;

std::string write_archive(const Archive& archive);
// Throws FileError, which starts with `subject`, unless the bytes are a whole file of a version that it
// knows.
Archive read_archive(std::string_view bytes, std::string_view subject);
// The first of its checks, for which a few bytes will do.
void check_start(std::string_view bytes, std::string_view subject);

}  // namespace sinter::runtime
