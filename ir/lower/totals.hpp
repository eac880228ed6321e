// Reductions down the columns of a kernel that works along rows. Each team of threads has totals of its own:
// in registers if it takes a row in one turn, or else where they are stored.
#pragma once

#include "ir/lower/evaluate.hpp"

#include <deque>

namespace sinter::ir {

class ColumnTotals {
 public:
  // Starts them, so it comes before the loops over rows.
  explicit ColumnTotals(Workbench& bench);

  // `frames` are a turn along each of some rows.
  void add(const Store& store, std::deque<Frame>& frames);
  // After those loops.
  void finish();

  // What the loops must carry: by store, and then by point of a row.
  std::vector<Expr> held;

 private:
  Expr identity(const Store& store);
  void set(const Store& store, const Point& point, Expr value);

  Workbench& bench_;
  std::vector<const Store*> stores_;
  Nest::Points row_;  // if they are held
};

}  // namespace sinter::ir
