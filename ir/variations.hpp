// Collects small changes to a schedule, for a tuner to time. Those that break a rule are left out.
#pragma once

#include "ir/limits.hpp"
#include "ir/schedule.hpp"

#include <functional>
#include <set>
#include <string>

namespace sinter::ir {

class Variations {
 public:
  static constexpr std::size_t most = 28;

  Variations(const Kernel& kernel, const Schedule& base, const Limits& limits);

  void add(const std::function<void(Schedule&)>& change);
  void toggle(bool Schedule::* flag);
  // Twice and half this factor, in each of the inner dimensions.
  void scale(int Dimension::* factor);
  // Blocks that loop four times as long, and a quarter as long: along a reduction, fewer chunks and more.
  void scale_serial();
  // The last parallel and the last reduced dimension swap their lanes and threads.
  void swap_sides();

  std::vector<Schedule> take() && { return std::move(found_); }

 private:
  // `change` is given a dimension, and whether it is reduced.
  void in_inner_dimensions(const std::function<void(Dimension&, bool)>& change);

  const Kernel& kernel_;
  const Schedule& base_;
  Limits limits_;
  std::set<std::string> texts_;
  std::vector<Schedule> found_;
};

}  // namespace sinter::ir
