// A staged scatter updates a copy of its target in shared memory, which each block adds in at its end.
#pragma once

#include "ir/lower/workbench.hpp"

namespace sinter::ir {

class TargetCopy {
 public:
  // Starts the copy, so it comes before all loops.
  explicit TargetCopy(Workbench& bench);

  // Where an update goes.
  Site site(Site in_target) const;
  void finish();

 private:
  void for_each_element(const std::function<void(const Site&)>& body);

  Workbench& bench_;
  Range reach_;

  int shared_ = -1;
};

}  // namespace sinter::ir
