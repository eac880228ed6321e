// A batch whose kernels may not be there yet.
#pragma once

#include <sinter/detail/eigen/recording.hpp>

#include <functional>

namespace sinter::detail::eigen {

// Eigen can run a statement only at its line, when the rest of the batch is unknown. So a batch is taken for
// the last one that opened in the same way. Until that is ready, Eigen runs the statements, and they are
// recorded here only to be prepared.
class SINTER_API Rehearsal {
 public:
  explicit Rehearsal(const EigenDevice& settings) : recording_(settings, Recording::Purpose::prepare) {}

  bool is_under_way() const { return opening_ != nullptr; }

  Recording& next_statement();
  // Takes the statement's right side. If it gives true the statement is forgotten, and should be fused.
  bool opens_ready_batch(Id value, const PlanTable& plans);
  // For a target that has no memory until Eigen has run the statement.
  void finish_statement_later(std::function<void()> finish) { unfinished_ = std::move(finish); }
  // Prepares the statements, and forgets them.
  void end();

 private:
  struct Opening;

  void finish_statement();

  Recording recording_;
  std::shared_ptr<Opening> opening_;
  std::function<void()> unfinished_;
};

}  // namespace sinter::detail::eigen
