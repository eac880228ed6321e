// A few threads for work that nobody is waiting for yet. They exist only while there is some.
#pragma once

#include <memory>

namespace sinter::runtime {

class Job {
 public:
  virtual ~Job() = default;

  virtual void run() noexcept = 0;
  // In place of `run`, once the process is exiting.
  virtual void abandon() noexcept = 0;
};

// Jobs start in order. One that has lost its last owner by then is skipped.
void run_in_background(const std::shared_ptr<Job>& job);

}  // namespace sinter::runtime
