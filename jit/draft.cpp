#include "jit/draft.hpp"

#include "ir/collisions.hpp"
#include "ir/factors.hpp"
#include "ir/fold_rows.hpp"
#include "ir/fusion.hpp"
#include "ir/host_code.hpp"
#include "ir/lower/lower.hpp"
#include "ir/schedule_check.hpp"
#include "ir/schedule_text.hpp"
#include "ir/separate_passes.hpp"
#include "ir/split.hpp"
#include "jit/host_launch.hpp"
#include "jit/report.hpp"
#include "jit/temporaries.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace sinter::runtime {
namespace {

// Waking threads takes about as long as lowering a few kernels.
constexpr std::size_t tasks_worth_threads = 32;

std::int64_t checked_bytes(std::int64_t elements, DType dtype) {
  if (elements > max_allocation / ir::bytes_of(dtype))
    throw MemoryError(
        fmt::format("out of memory: a result has {} elements of {}", elements, ir::info(dtype).name));
  return elements * ir::bytes_of(dtype);
}

std::int64_t checked_bytes(const ir::Graph& graph, ir::NodeId id) {
  return checked_bytes(graph.elements(id), graph[id].dtype);
}

std::optional<ir::Graph> with_chosen_functions(const ir::Graph& graph, const Target& target) {
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].function) continue;
    ir::Graph chosen = graph;
    chosen.choose_functions(target.machine().is_gpu);
    return chosen;
  }
  return std::nullopt;
}

KernelDesign lower(const ir::Kernel& kernel, const ir::Schedule& schedule, KernelReport report) {
  if (schedule.blocks() > ir::highest(DType::int32))
    throw MemoryError(fmt::format("out of memory: a result of {} elements is more than one launch can cover",
                                  kernel.points(ir::Role::parallel)));
  auto [loops, scalars, numbers] = ir::lower(kernel, schedule);
  count_bytes(kernel, report);
  std::vector<int> buffers;
  for (const ir::Buffer& buffer : kernel.buffers) buffers.push_back(buffer.id);
  return {std::move(loops),  schedule.blocks(), std::move(buffers), std::move(scalars), std::move(report), {},
          std::move(numbers)};
}

std::string words_of(std::string text) {
  std::erase_if(text, [](char c) { return std::string_view(" \t\r\n;").find(c) != std::string_view::npos; });
  return text;
}

bool is_blank(const std::string& text) { return words_of(text).empty(); }

}  // namespace

Draft::Draft(const ir::Graph& given, int arguments, const Target& target, const Settings& settings,
             const Workers& workers)
    : target(target), threads(settings.threads), allows_tf32(settings.allow_tf32) {
  const std::optional<ir::Graph> chosen = with_chosen_functions(given, target);
  const ir::Graph& graph = chosen ? *chosen : given;
  ir::Fusion fusion = ir::fuse(graph, target.machine(), settings.fuse);
  slots_.arguments = arguments;
  arrays_.resize(fusion.buffer_ids);
  tasks.reserve(fusion.kernels.size());
  for (ir::FusedKernel& fused : fusion.kernels) {
    KernelReport report = report_of(graph, fused);
    fused.call ? add_call(std::move(fused), std::move(report))
               : add_task(std::move(fused.kernel), std::move(report));
  }
  // A callback sees the kernels in order.
  if (settings.schedule || tasks.size() < tasks_worth_threads) {
    for (Task& task : tasks) schedule(task, settings.schedule);
  } else {
    workers.for_each(std::ssize(tasks), [&](std::size_t k) { schedule(tasks[k], {}); });
  }

  for (const Task& task : tasks)
    for (const ir::Buffer& buffer : task.kernel.buffers)
      if (buffer.id < graph.size()) arrays_[buffer.id].bytes = checked_bytes(graph, buffer.id);
  for (ir::NodeId id = 0; id < graph.size(); ++id)
    if (graph[id].kind == ir::NodeKind::input) arrays_[id].argument = static_cast<int>(graph[id].number);
  for (std::size_t k = 0; k < fusion.outputs.size(); ++k) {
    Array& array = arrays_[fusion.outputs[k]];
    const bool in_place = array.argument >= 0 || array.output >= 0;
    if (!in_place) array = {.bytes = checked_bytes(graph, graph.outputs[k]), .output = static_cast<int>(k)};
    slots_.output_bytes.push_back(in_place ? 0 : array.bytes);
  }
}

// Some kernels become several whatever their schedule.
void Draft::add_task(ir::Kernel kernel, KernelReport report) {
  const bool keeps_last = kernel.scatters() && kernel.stores.front().update == ir::Combiner::last;
  const ir::Schedule usual = keeps_last ? target.schedule(kernel, threads) : ir::Schedule{};
  ir::StageBuffers between(static_cast<int>(arrays_.size()));
  std::vector<ir::Stage> stages = ir::finds_last_first(kernel, usual)
                                      ? ir::avoid_collisions(kernel, usual, between)
                                      : ir::separate_passes(kernel, target.machine(), between);
  if (stages.empty()) stages = ir::fold_rows(kernel, target.machine(), between);
  while (std::ssize(arrays_) < between.end_id())
    arrays_.push_back({.bytes = between.bytes(static_cast<int>(arrays_.size()))});
  for (ir::Stage& stage : stages) add_task(std::move(stage.kernel), report_of(stage, report));
  if (stages.empty()) tasks.push_back({std::move(kernel), std::move(report)});
}

void Draft::add_call(ir::FusedKernel fused, KernelReport report) {
  const auto& [call, places] = fused.call.value();
  for (std::size_t k = 0; k < places.size(); ++k) {
    const ir::Binding& binding = call->bindings[k];
    if (places[k].buffer < 0) continue;
    const std::int64_t bytes = checked_bytes(product(binding.shape), places[k].value.dtype);
    if (binding.is_written()) report.bytes_written += bytes;
    (binding.kind == ir::Binding::Kind::output ? arrays_[places[k].buffer].bytes : report.bytes_read) +=
        bytes;
  }
  const bool has_no_choice = call->definition->configurations.size() < 2;
  tasks.push_back({std::move(fused.kernel), std::move(report), {}, has_no_choice, std::move(fused.call)});
}

void Draft::schedule(Task& task, const Chooser& choose) const {
  const auto noting = [&](const KernelReport& shown) {
    std::string text = choose(shown);
    task.is_settled |= !is_blank(text);
    return text;
  };
  task.launches = launches_of(task, choose ? noting : Chooser{});
}

std::string Draft::usual_schedule(const Task& task) const {
  return task.call ? configurations_of(*task.call->call).front()
                   : to_string(target.schedule(task.kernel, threads), task.kernel);
}

std::vector<std::string> Draft::schedules_around(const std::string& centre, const Task& task) const {
  std::vector<std::string> texts;
  if (task.call) {
    if (centre == usual_schedule(task)) texts = configurations_of(*task.call->call);
    std::erase(texts, centre);
    return texts;
  }
  const ir::Schedule around = ir::parse_schedule(centre, task.kernel, target.schedule(task.kernel, threads));
  for (const ir::Schedule& schedule : target.candidates(task.kernel, around))
    texts.push_back(to_string(schedule, task.kernel));
  return texts;
}

Launches Draft::launches_under(std::string schedule, const Task& task) const {
  return launches_of(task, [&](const KernelReport&) { return std::exchange(schedule, {}); });
}

Launches Draft::launches_of(const Task& task, const Chooser& choose) const {
  Launches launches{.between = ir::StageBuffers(static_cast<int>(arrays_.size()))};
  if (task.call) {
    launches.kernels.push_back(launch_of_call(task, choose));
  } else {
    add_launches(task.kernel, task.report, choose, launches);
  }
  return launches;
}

// Its configurations are its schedules.
KernelDesign Draft::launch_of_call(const Task& task, const Chooser& choose) const {
  const ir::PlacedCall& placed = task.call.value();
  const std::vector<std::string> texts = configurations_of(*placed.call);
  KernelReport report = task.report;
  report.schedule = texts.front();
  const std::string text = choose ? choose(report) : "";
  const auto found = is_blank(text) ? texts.begin() : std::ranges::find(texts, words_of(text), words_of);
  if (found == texts.end())
    throw ValueError(
        fmt::format(R"(schedule "{}" is refused for the custom kernel {}: it must be one of "{}")", text,
                    report.operators.front(), fmt::join(texts, R"(", ")")));
  return design_launch(placed, found - texts.begin(), target, std::move(report));
}

void Draft::add_launches(const ir::Kernel& kernel, KernelReport report, const Chooser& choose,
                         Launches& launches) const {
  ir::Schedule schedule = target.schedule(kernel, threads);
  report.schedule = to_string(schedule, kernel);
  if (choose) count_bytes(kernel, report);
  const std::string text = choose ? choose(report) : "";
  const auto if_manual = [&](const auto& work) {
    try {
      if (!is_blank(text)) work();
    } catch (const ValueError& broken) {
      throw ValueError(
          fmt::format(R"(schedule "{}" is refused for the kernel of {}: {}. Its default is "{}")", text,
                      fmt::join(report.operators, ", "), broken.what(), report.schedule));
    }
  };
  std::string chosen = report.schedule;
  if_manual([&] {
    schedule = ir::parse_schedule(text, kernel, schedule);
    ir::check(schedule, kernel, target.limits());
    chosen = to_string(schedule, kernel);
  });
  const auto add = [&](const ir::Kernel& scheduled, const ir::Schedule& its_schedule, KernelReport own) {
    own.schedule = chosen;
    ir::Loops& loops = launches.kernels.emplace_back(lower(scheduled, its_schedule, std::move(own))).loops;
    if (loops.product && loops.product->factors[0].dtype == DType::float32)
      loops.product->allows_tf32 = allows_tf32;
    if_manual([&] { ir::check(loops, target.limits()); });
  };

  std::vector<ir::Stage> stages;
  if (kernel.scatters()) {
    stages = ir::avoid_collisions(kernel, schedule, launches.between);
  } else if (schedule.takes_matrices()) {
    stages = ir::stage_matrices(kernel, schedule, target.limits(), launches.between);
  } else if (kernel.crosses()) {
    stages = ir::split_columns(kernel, schedule, launches.between);
  } else if (schedule.chunks() > 1) {
    stages = ir::split_rows(kernel, schedule, launches.between);
  }
  if (stages.empty()) add(kernel, schedule, report);
  for (const ir::Stage& stage : stages) {
    if (stage.schedule) {
      add(stage.kernel, *stage.schedule, report_of(stage, report));
    } else {
      add_launches(stage.kernel, report_of(stage, report), choose, launches);
    }
  }
}

Draft::Array Draft::array(int buffer, const Launches& launches) const {
  return buffer < std::ssize(arrays_) ? arrays_[buffer] : Array{.bytes = launches.between.bytes(buffer)};
}

Slots Draft::assign_slots() {
  const int first_temporary = slots_.arguments + static_cast<int>(slots_.output_bytes.size());
  std::vector<int> temporary_of(arrays_.size(), -1);
  std::vector<Lifetime> temporaries;
  int step = 0;
  const auto slot_of = [&](int buffer, const Launches& launches) {
    const auto [bytes, argument, output] = array(buffer, launches);
    if (argument >= 0) return argument;
    if (output >= 0) return slots_.arguments + output;
    int& temporary = temporary_of[buffer];
    if (temporary < 0) {
      temporary = static_cast<int>(temporaries.size());
      temporaries.push_back({bytes, step, step});
    }
    temporaries[temporary].last_step = step;
    return first_temporary + temporary;
  };
  for (Task& task : tasks) {
    temporary_of.resize(arrays_.size());
    temporary_of.resize(task.launches.between.end_id(), -1);
    for (KernelDesign& launch : task.launches.kernels) {
      launch.slots.clear();
      for (const int buffer : launch.buffers) launch.slots.push_back(slot_of(buffer, task.launches));
      launch.slots.insert(launch.slots.end(), launch.scalars.begin(), launch.scalars.end());
      ++step;
    }
  }
  Slots slots = slots_;
  std::tie(slots.temporary_offsets, slots.temporary_bytes) = place_temporaries(temporaries);
  return slots;
}

}  // namespace sinter::runtime
