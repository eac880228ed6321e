// Keeps patches of a product's factors in scratch memory, in the order in which panels are multiplied.
//
// A factor that lies the other way is first copied as it is. Its runs may be a power of two apart, and would
// evict each other if they were gone through crosswise.
#pragma once

#include "ir/lower/factor.hpp"

namespace sinter::ir {

// The left factor, one panel at a time. It stays in the nearest cache while all column panels pass by.
class RowPanel {
 public:
  RowPanel(Workbench& bench, Turns& turns, ValueId factor, const Level& rows);

  // Packs each panel in turn, and runs the body with its offset in the patch.
  void for_each(const Patch& patch, const std::function<void(const Index& row)>& body);
  Expr element(int row, const Index& step) const;
  // Asks for one of so many shares of a panel that is packed after this one.
  void prefetch(const Patch& panel, const Index& share, std::int64_t shares) const;

 private:
  Workbench& bench_;
  Factor factor_;
  int height_;
  std::int64_t copied_rows_;  // at a time
  std::int64_t row_stride_;
  int step_stride_;
  int buffer_;
  int copy_ = -1;
};

// The right factor, as all the panels of a tile. In each, one step's columns follow the last one's.
class ColumnPanels {
 public:
  ColumnPanels(Workbench& bench, Turns& turns, ValueId factor, const Span& columns);

  void pack(const Patch& patch);
  // A panel need not be a power of two wide, so it is several vectors of this many lanes.
  int lanes() const { return width_ & -width_; }
  Expr vector(const Index& column, const Index& step) const;

 private:
  Index position(const Index& column, const Index& step) const;
  void transpose_copy(const Index& column, const Span& depth);

  Workbench& bench_;
  Factor factor_;
  int width_;
  std::int64_t panel_stride_;
  int buffer_;
  int copy_ = -1;  // of one panel
};

}  // namespace sinter::ir
