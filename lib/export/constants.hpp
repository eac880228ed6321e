// The arrays that an exported function has from elsewhere than its arguments.
#pragma once

#include "jit/archive.hpp"
#include "jit/hash.hpp"
#include "lib/tensor_impl.hpp"

#include <deque>
#include <map>

namespace sinter::lib {

// Both members give the array's number in `all`.
class Constants {
 public:
  // It may be written, so it goes by its address. Throws ValueError if a written one overlaps another, since
  // each gets memory of its own.
  int captured(const Tensor& tensor, bool is_written);
  // The body makes it anew on each trace, so it goes by its contents.
  int made(const Memory& memory, DType dtype, std::int64_t elements);

  std::vector<runtime::Archive::Constant> all;

 private:
  // Where it begins and ends.
  using Span = std::tuple<std::uint64_t, std::uint64_t, DType>;
  struct Capture {
    Tensor tensor;  // keeps its address from being used again
    int number = 0;
    bool is_written = false;
  };

  void check_apart(const Span& span) const;
  int add(DType dtype, std::string bytes);

  std::map<Span, Capture> captured_;
  std::map<std::pair<runtime::Hash, DType>, int> made_;
  std::deque<std::string> contents_;
  bool any_is_written_ = false;
};

}  // namespace sinter::lib
