#include "lib/export/collector.hpp"

#include "jit/counters.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::lib {
namespace {

constexpr std::size_t max_kernels = 8192;

void add_each(std::vector<runtime::SeriesFitter>& fitters, const auto& values, auto value_of) {
  fitters.resize(values.size());
  for (std::size_t k = 0; k < values.size(); ++k)
    fitters[k].add(static_cast<std::int64_t>(std::invoke(value_of, values[k])));
}

}  // namespace

// The host supplies a CPU's kernels by name.
void Collector::check_name(const ir::HostKernel& kernel) {
  const std::string& name = kernel.definition->name;
  if (definitions_.try_emplace(name, kernel.id).first->second != kernel.id)
    throw ValueError(
        fmt::format("export_to: several custom kernels are named {}; make each once, outside the function, "
                    "with a name of its own",
                    name));
}

// Loops join the first family of their structure that has room for their differences among its arguments.
int Collector::family_of(ir::Loops loops, const ir::Skeleton& skeleton) {
  std::vector<int>& numbers = family_numbers_[skeleton.family()];
  for (const int number : numbers) {
    Family& family = families_[number];
    std::vector<bool> differs = family.differs;
    for (std::size_t k = 0; k < differs.size(); ++k)
      if (family.literals[k].bits != skeleton.literals[k].bits) differs[k] = true;
    if (differs != family.differs && loops.words + std::ranges::count(differs, true) > ir::max_words)
      continue;
    family.differs = std::move(differs);
    return number;
  }
  if (families_.size() == max_kernels)
    throw ValueError(fmt::format(
        "export_to: the dynamic sizes need more than {} different kernels; narrow a range, or give it a step",
        max_kernels));
  families_.push_back({std::move(loops), skeleton.literals, std::vector<bool>(skeleton.literals.size())});
  return numbers.emplace_back(std::ssize(families_) - 1);
}

void Collector::add(PlannedCase planned, const runtime::Target& target) {
  for (const ir::Loops& loops : planned.kernels)
    if (loops.host_kernel && !target.machine().is_gpu) check_name(*loops.host_kernel);
  std::vector<int> families;
  for (std::size_t k = 0; k < planned.kernels.size(); ++k)
    families.push_back(family_of(std::move(planned.kernels[k]), planned.skeletons[k]));
  Key key(families.begin(), families.end());
  key.push_back(std::ssize(planned.tape));
  const auto [entry, is_new] = script_numbers_.try_emplace(std::move(key), scripts_.size());
  if (is_new) scripts_.push_back({families, {}, std::vector<Fitters>(families.size())});

  Script& script = scripts_[entry->second];
  add_each(script.tape, planned.tape, std::identity{});
  for (std::size_t k = 0; k < families.size(); ++k)
    add_each(script.literals[k], planned.skeletons[k].literals, &ir::Literal::bits);
  if (runs_.empty() || runs_.back().script != entry->second)
    runs_.push_back({cases_, entry->second, script.cases});
  ++script.cases;
  ++cases_;
}

void Collector::finish(const runtime::Target& target, const runtime::Workers& workers,
                       runtime::Archive& archive) {
  std::map<runtime::Series, std::uint32_t> numbers;
  for (const Script& script : scripts_) {
    std::vector<std::uint32_t>& tape = archive.scripts.emplace_back();
    const auto put = [&](const runtime::Series& series) {
      const auto [entry, is_new] = numbers.try_emplace(series, numbers.size());
      if (is_new) archive.series.push_back(series);
      tape.push_back(entry->second);
    };
    const auto put_constant = [&](std::uint64_t value) { put({{.first = value}}); };
    for (const runtime::SeriesFitter& fitter : script.tape) put(fitter.series());
    for (std::size_t step = 0; step < script.families.size(); ++step) {
      const std::vector<bool>& lifted = families_[script.families[step]].differs;
      put_constant(script.families[step]);
      put_constant(std::ranges::count(lifted, true));
      for (std::size_t k = 0; k < lifted.size(); ++k)
        if (lifted[k]) put(script.literals[step][k].series());
    }
  }
  archive.runs = runs_;

  images_.resize(families_.size());
  archive.kernels.resize(families_.size());
  workers.for_each(std::ssize(families_), [&](std::size_t k) {
    const auto& [loops, literals, differs] = families_[k];
    if (const auto& host = loops.host_kernel; host && !target.machine().is_gpu) {
      archive.kernels[k] =
          runtime::Archive::HostKernel{host->definition->name, host->first_size_word, host->bindings};
    } else {
      archive.kernels[k] = images_[k] = target.image(ir::lift_literals(loops, differs));
      ++runtime::counters.compiles;
    }
  });
}

}  // namespace sinter::lib
