// A design whose memory is not yet laid out, so that its kernels can still be given other schedules.
#pragma once

#include "ir/fusion.hpp"
#include "ir/stage.hpp"
#include "jit/design.hpp"

namespace sinter::runtime {

// What a schedule makes of a kernel.
struct Launches {
  std::vector<KernelDesign> kernels = {};
  // Their ids follow the draft's arrays, and mean nothing to other launches.
  ir::StageBuffers between{0};
};

struct Task {
  ir::Kernel kernel;
  KernelReport report;  // but for what depends on the schedule
  Launches launches = {};
  // By the host's callback, or by the tuner.
  bool is_settled = false;
  std::optional<ir::PlacedCall> call = {};
};

class Draft {
 public:
  // It keeps neither the graph nor the callback.
  Draft(const ir::Graph& graph, int arguments, const Target& target, const Settings& settings,
        const Workers& workers);

  // As text, like those that the tuner should try beside one.
  std::string usual_schedule(const Task& task) const;
  std::vector<std::string> schedules_around(const std::string& centre, const Task& task) const;
  // Under another schedule, and with the usual ones for the kernels that it brings. Throws ValueError if the
  // schedule is illegal.
  Launches launches_under(std::string schedule, const Task& task) const;
  // Also fills in those of each launch.
  Slots assign_slots();

  // It is a temporary if it is neither an argument nor an output.
  struct Array {
    std::int64_t bytes = 0;
    int argument = -1;
    int output = -1;
  };
  Array array(int buffer, const Launches& launches) const;

  const Target& target;
  const int threads;
  const bool allows_tf32;
  std::vector<Task> tasks;

 private:
  void add_task(ir::Kernel kernel, KernelReport report);
  void add_call(ir::FusedKernel fused, KernelReport report);
  void schedule(Task& task, const Chooser& choose) const;
  Launches launches_of(const Task& task, const Chooser& choose) const;
  KernelDesign launch_of_call(const Task& task, const Chooser& choose) const;
  void add_launches(const ir::Kernel& kernel, KernelReport report, const Chooser& choose,
                    Launches& launches) const;

  Slots slots_;  // without temporaries
  std::vector<Array> arrays_;
};

}  // namespace sinter::runtime
