// What the tuner found out about one schedule of one kernel.
#pragma once

#include <string>
#include <vector>

namespace sinter::runtime {

struct Trial {
  std::string target;
  int kernel = 0;  // the trials of one kernel of a plan have the same number
  std::vector<std::string> operators;
  std::string schedule;
  bool is_default = false;
  bool is_chosen = false;
  int launches = 0;
  std::vector<double> seconds = {};  // of each run, sorted
  std::string error = {};            // empty unless it failed

  double median() const { return seconds[seconds.size() / 2]; }
};

// One line, with no newline.
std::string to_json(const Trial& trial);

}  // namespace sinter::runtime
