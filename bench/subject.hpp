// A function that benchmarks time, on the arguments and the device that they time it on.
#pragma once

#include "bench/workloads.hpp"

#include <functional>

namespace bench {

struct Subject {
  // Its benchmarks are "DEVICE/NAME/VARIANT".
  std::string name;
  sinter::Device device;
  std::vector<Input> inputs;
  std::function<Tensors(const Tensors&)> body;
  // As in SweepCase.
  double read_share = 1;
  // What the results are checked against. Without it, that is the body unfused.
  std::function<Tensors(const Tensors&)> reference = {};

  sinter::Function<Tensors(Tensors)> function = body;
  // What it has to read and write. It is known once the results have been checked.
  std::optional<double> bytes = {};
};

// Keeps the subject for the rest of the run.
Subject& enlist(Subject subject);

// Only the latest subject's arguments are kept, so these last until the next call.
const Tensors& arguments_of(const Subject& subject);

// The same, once the subject is compiled and checked. The first on a GPU does that for all that the command
// line selects, on every core, since NVRTC takes far longer than the timing.
const Tensors& checked_arguments_of(Subject& subject);

}  // namespace bench
