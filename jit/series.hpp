// A long list of integers, kept exactly in little room. The numbers in a plan mostly go with a size n as
// a * n + b does, or as that divided and rounded, and a stretch of either kind is one line.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace sinter::runtime {

// Entry start + t is first + step * t + jump * ((rise * t + phase) / run), all modulo 2^64.
struct Line {
  std::uint32_t start = 0;
  std::uint64_t first = 0;
  std::uint64_t step = 0;
  std::uint64_t jump = 0;
  std::uint32_t rise = 0;
  std::uint32_t run = 1;
  std::uint32_t phase = 0;

  friend auto operator<=>(const Line&, const Line&) = default;
};

// The first line starts at 0, each ends where the next starts, and the last never ends.
using Series = std::vector<Line>;

std::int64_t entry_of(const Series& series, std::uint32_t index);

// Takes entries one by one, and makes each line as long as it can be.
class SeriesFitter {
 public:
  void add(std::int64_t value);

  const Series& series() const { return series_; }

 private:
  // So many entries into the line, after so many jumps.
  struct Point {
    std::int64_t t = 0;
    std::int64_t jumps = 0;
  };
  // The first and the last of the points that touch one edge of the band in which all lie.
  struct Edge {
    Point first, last;
  };

  bool extend(std::uint64_t difference);

  Series series_;
  std::uint32_t count_ = 0;
  std::uint64_t previous_ = 0;
  Point end_;
  Edge upper_, lower_;
};

}  // namespace sinter::runtime
