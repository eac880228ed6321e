#include "ir/region.hpp"

#include <algorithm>

namespace sinter::ir {
namespace {

// Without the axes that take whole periods as steps. A period of zero leaves none out.
Range reach_in_period(const Region& region, std::int64_t period) {
  Range reach{region.offset, region.offset};
  for (std::size_t axis = 0; axis < region.extents.size(); ++axis) {
    const std::int64_t stride = region.strides[axis];
    if (period == 0 || stride % period != 0)
      (stride < 0 ? reach.lo : reach.hi) += stride * (region.extents[axis] - 1);
  }
  return reach;
}

}  // namespace

Extents row_major(const Extents& extents) {
  Extents strides = extents;
  std::int64_t stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) strides[axis] = stride;
  return strides;
}

Range Region::reach() const { return reach_in_period(*this, 0); }

bool may_overlap(const Region& a, const Region& b) {
  const auto separates = [&](std::int64_t stride) {
    const std::int64_t period = std::abs(stride);
    if (period == 0) return false;
    const Range x = reach_in_period(a, period), y = reach_in_period(b, period);
    const std::int64_t gap = floor_mod(y.lo - x.lo, period);
    return gap >= x.size() && period - gap >= y.size();
  };
  return a.reach().overlaps(b.reach()) && std::ranges::none_of(a.strides, separates) &&
         std::ranges::none_of(b.strides, separates);
}

bool may_repeat(const Region& region) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < region.extents.size(); ++axis)
    if (region.extents[axis] > 1) axes.emplace_back(std::abs(region.strides[axis]), region.extents[axis]);
  std::ranges::sort(axes);
  std::int64_t span = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= span) return true;
    span += stride * (extent - 1);
  }
  return false;
}

std::optional<Extents> strides_within(const Region& part, const Region& whole) {
  if (part.offset != whole.offset) return std::nullopt;
  const Extents steps = row_major(whole.extents);
  Extents room = whole.extents, strides(part.strides.size(), 0);
  for (std::size_t i = 0; i < strides.size(); ++i) {
    if (part.strides[i] == 0) continue;
    for (std::size_t j = 0; j < room.size() && strides[i] == 0; ++j) {
      const std::int64_t multiple = part.strides[i] / whole.strides[j],
                         span = multiple * (part.extents[i] - 1);
      if (multiple <= 0 || part.strides[i] % whole.strides[j] != 0 || span >= room[j]) continue;
      room[j] -= span;
      strides[i] = multiple * steps[j];
    }
    if (strides[i] == 0) return std::nullopt;
  }
  return strides;
}

}  // namespace sinter::ir
