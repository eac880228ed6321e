#include "jit/series.hpp"

#include <algorithm>
#include <tuple>

namespace sinter::runtime {

std::int64_t entry_of(const Series& series, std::uint32_t index) {
  const Line& line = *std::prev(std::ranges::upper_bound(series, index, {}, &Line::start));
  const std::uint64_t t = index - line.start;
  return static_cast<std::int64_t>(line.first + line.step * t +
                                   line.jump * ((line.rise * t + line.phase) / line.run));
}

void SeriesFitter::add(std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  if (series_.empty() || !extend(bits - previous_)) {
    series_.push_back({.start = count_, .first = bits});
    end_ = {};
    upper_ = lower_ = {};
  }
  previous_ = bits;
  ++count_;
}

// The jumps must make a digital straight segment. This is Debled-Rennesson and Reveillès's test for one: a
// point just outside the band tilts it about the far end of the edge that the point has crossed.
bool SeriesFitter::extend(std::uint64_t difference) {
  Line line = series_.back();
  if (end_.t == 0) line.step = difference;
  if (line.jump == 0) line.jump = difference - line.step;
  if (difference != line.step && difference != line.step + line.jump) return false;

  const Point point{end_.t + 1, end_.jumps + (difference != line.step ? 1 : 0)};
  const std::int64_t run = line.run, remainder = line.rise * point.t + line.phase - run * point.jumps;
  if (remainder < -1 || remainder > run) return false;
  if (remainder <= 0) upper_.last = point;
  if (remainder >= run - 1) lower_.last = point;
  if (remainder == -1 || remainder == run) {
    auto [crossed, other] = remainder == -1 ? std::tie(upper_, lower_) : std::tie(lower_, upper_);
    other.first = other.last;
    line.rise = static_cast<std::uint32_t>(point.jumps - crossed.first.jumps);
    line.run = static_cast<std::uint32_t>(point.t - crossed.first.t);
    line.phase = static_cast<std::uint32_t>(line.run * point.jumps - line.rise * point.t +
                                            (remainder == -1 ? 0 : line.run - 1));
  }
  end_ = point;
  series_.back() = line;
  return true;
}

}  // namespace sinter::runtime
