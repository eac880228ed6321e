// A design whose memory is not yet laid out, so that its kernels can still be given other schedules.
#pragma once

#include "ir/stage.hpp"
#include "jit/design.hpp"

namespace sinter::ir {
struct Fusion;
}  // namespace sinter::ir

namespace sinter::runtime {

// A kernel, and the launches that its schedule makes of it.
struct Task {
  ir::Kernel kernel;
  KernelReport report;  // but for what depends on the schedule
  std::vector<KernelDesign> launches = {};
  // By the host's callback, or by the tuner.
  bool is_settled = false;
};

class Draft {
 public:
  // It keeps neither the graph nor the callback.
  Draft(const ir::Graph& graph, int arguments, const Target& target, const Settings& settings);

  // Under another schedule, and with the usual ones for the kernels that it brings. Throws ValueError if the
  // schedule is illegal.
  std::vector<KernelDesign> launches_of(const Task& task, std::string schedule);
  // Also fills in those of each launch.
  Slots assign_slots();

  // It is a temporary if it is neither an argument nor an output.
  struct Array {
    std::int64_t bytes = 0;
    int argument = -1;
    int output = -1;
  };
  Array array(int buffer) const;

  const Target& target;
  const int threads;
  std::vector<Task> tasks;

 private:
  Draft(const ir::Graph& graph, ir::Fusion fusion, const Target& target, const Settings& settings);
  void add_task(ir::Kernel kernel, KernelReport report, const Chooser& choose);
  void add_launches(const ir::Kernel& kernel, ir::Schedule schedule, KernelReport report,
                    const Chooser& choose, std::vector<KernelDesign>& launches);

  Slots slots_;  // without temporaries
  std::vector<Array> arrays_;
  ir::StageBuffers stage_buffers_;
};

}  // namespace sinter::runtime
