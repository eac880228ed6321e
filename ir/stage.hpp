// Some schedules turn one kernel into several, which run one after another.
#pragma once

#include "ir/kernel.hpp"
#include "ir/schedule.hpp"

#include <optional>
#include <string>
#include <vector>

namespace sinter::ir {

struct Stage {
  Kernel kernel;
  // Nothing if one is still to be chosen.
  std::optional<Schedule> schedule;
  // What it does, and why that is needed. Both are empty for the stage that does the original's work.
  std::string name = {};
  std::string why = {};
};

inline Kernel kernel_over(std::vector<Axis> axes, Axis last) {
  axes.push_back(last);
  return Kernel(std::move(axes));
}

// The buffers between stages.
class StageBuffers {
 public:
  explicit StageBuffers(int first_id) : first_id_(first_id) {}

  Buffer make(DType dtype, std::int64_t elements) {
    bytes_.push_back(elements * bytes_of(dtype));
    return {end_id() - 1, dtype, fresh_alignment};
  }
  int end_id() const { return first_id_ + static_cast<int>(bytes_.size()); }
  std::int64_t bytes(int id) const { return bytes_[id - first_id_]; }

 private:
  int first_id_;
  std::vector<std::int64_t> bytes_;
};

}  // namespace sinter::ir
