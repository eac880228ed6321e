// The only file that includes the JSON library, which is slow to compile.
#include "jit/trial.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

namespace sinter::runtime {

std::string to_json(const Trial& trial) {
  nlohmann::ordered_json line{{"target", trial.target},       {"kernel", trial.kernel},
                              {"operators", trial.operators}, {"schedule", trial.schedule},
                              {"default", trial.is_default},  {"chosen", trial.is_chosen}};
  if (trial.error.empty()) {
    line["launches"] = trial.launches;
    line["runs"] = trial.seconds.size();
    line["microseconds"] = std::round(trial.median() * 1e9) / 1e3;
  } else {
    line["error"] = trial.error;
  }
  // A compiler's message need not be UTF-8.
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace sinter::runtime
