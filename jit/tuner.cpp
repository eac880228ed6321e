#include "jit/tuner.hpp"

#include "ir/host_code.hpp"
#include "jit/log.hpp"
#include "jit/rehearsal.hpp"
#include "jit/stored_choices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <set>

namespace sinter::runtime {
namespace {

// The neighbours of the default are tried, and then those of the winner.
constexpr int generations = 2;
constexpr int min_rounds = 3;
constexpr int max_rounds = 9;
constexpr double seconds_for_a_race = 0.5;
// Shorter work is repeated, so that the clock can tell schedules apart.
constexpr double shortest_run = 100e-6;
constexpr double max_repeats = 32;
// A candidate drops out once its best time is this many times the leader's.
constexpr double hopeless = 1.5;
// To win, its median must be below this share of the incumbent's best time, which leaves out the noise.
constexpr double winning_share = 0.98;

struct Candidate : Trial {
  Launches made = {};
  std::vector<Binary> binaries = {};
};

// Equal for launches that do the same to memory of the same layout.
Key signature_of(const Task& task, const Launches& launches) {
  Key key;
  for (const ir::Buffer& buffer : task.kernel.buffers) key.push_back(buffer.alignment);
  if (task.call) task.call->call->append_to(key);
  for (const KernelDesign& launch : launches.kernels) {
    const ir::Skeleton skeleton = ir::skeleton_of(launch.loops);
    key.insert(key.end(), {launch.blocks, std::ssize(skeleton.structure)});
    for (const std::int64_t word : skeleton.family()) key.push_back(word);
    key.insert(key.end(), launch.numbers.begin(), launch.numbers.end());
    for (const ir::Literal& literal : skeleton.literals)
      key.push_back(static_cast<std::int64_t>(literal.bits));
  }
  return key;
}

std::vector<Binary> compile(KernelCache& cache, const Target& target, const Launches& launches,
                            DiskCache* disk = nullptr) {
  std::vector<const ir::Loops*> loops;
  for (const KernelDesign& launch : launches.kernels) loops.push_back(&launch.loops);
  return cache.find_or_compile(target, loops, Workers({.threads = 1}), disk);
}

template <class Work>
void attempt(Candidate& candidate, Work work) {
  try {
    if (candidate.error.empty()) work();
  } catch (const std::exception& error) {
    candidate.error = error.what();
  }
}

// The search for one kernel's schedule.
class Contest {
 public:
  Contest(const Draft& draft, const Task& task, Rehearsal& rehearsal, const Workers& workers, DiskCache* disk)
      : draft_(draft), task_(task), rehearsal_(rehearsal), workers_(workers), disk_(disk) {}

  // Gives the winner's text, or nothing for the default.
  std::string run(std::vector<Trial>& trials) && {
    Candidate* best = &enter(draft_.usual_schedule(task_));
    best->is_default = true;
    best->made = task_.launches;
    best->binaries = compile(kernel_cache(), draft_.target, best->made, disk_);
    signatures_.insert(signature_of(task_, best->made));
    time(*best, 1);
    repeats_ = static_cast<int>(std::clamp(shortest_run / std::max(time(*best, 1), 1e-9), 1.0, max_repeats));

    for (int generation = 0; generation < generations; ++generation) {
      Candidate* const winner = race(*best, neighbours_of(*best));
      if (winner == best) break;
      best = winner;
    }
    best->is_chosen = true;
    for (Candidate& candidate : candidates_) {
      candidate.launches = static_cast<int>(candidate.made.kernels.size());
      if (!candidate.error.empty())
        log(LogLevel::warning, "tuning skipped \"{}\": {}", candidate.schedule, candidate.error);
      trials.push_back(static_cast<const Trial&>(candidate));
    }
    log(LogLevel::info, "tuned the kernel of {} from {:.1f} to {:.1f} us in {} trials: {}",
        fmt::join(best->operators, " "), candidates_.front().median() * 1e6, best->median() * 1e6,
        candidates_.size(), best->schedule);
    return best->is_default ? "" : best->schedule;
  }

 private:
  Candidate& enter(std::string schedule) {
    Trial trial{.target = draft_.target.name(),
                .kernel = static_cast<int>(&task_ - draft_.tasks.data()),
                .operators = task_.report.operators,
                .schedule = std::move(schedule)};
    return candidates_.emplace_back(Candidate{std::move(trial)});
  }

  double time(const Candidate& candidate, int repeats) {
    return rehearsal_.time(candidate.made, candidate.binaries, repeats);
  }

  // Those that are new, compiled and run once.
  std::vector<Candidate*> neighbours_of(const Candidate& centre) {
    std::vector<Candidate*> all;
    for (std::string& schedule : draft_.schedules_around(centre.schedule, task_)) {
      Candidate& candidate = enter(std::move(schedule));
      attempt(candidate, [&] { candidate.made = draft_.launches_under(candidate.schedule, task_); });
      if (candidate.error.empty() && !signatures_.insert(signature_of(task_, candidate.made)).second) {
        candidates_.pop_back();
      } else {
        all.push_back(&candidate);
      }
    }
    workers_.for_each(std::ssize(all), [&](std::size_t k) {
      attempt(*all[k], [&] { all[k]->binaries = compile(cache_, draft_.target, all[k]->made); });
    });
    for (Candidate* candidate : all) attempt(*candidate, [&] { time(*candidate, 1); });
    return all;
  }

  // They take turns, so that a change in the machine's speed falls on all alike.
  Candidate* race(Candidate& incumbent, std::vector<Candidate*> rivals) {
    incumbent.seconds.clear();
    double spent = 0;
    const auto run = [&](Candidate& candidate) {
      const double seconds = time(candidate, repeats_);
      candidate.seconds.insert(std::ranges::upper_bound(candidate.seconds, seconds), seconds);
      spent += seconds * repeats_;
    };
    for (int round = 0; round < max_rounds && (round < min_rounds || spent < seconds_for_a_race); ++round) {
      run(incumbent);
      for (Candidate* rival : rivals) attempt(*rival, [&] { run(*rival); });
      std::erase_if(rivals, [](const Candidate* rival) { return !rival->error.empty(); });
      double fastest = incumbent.seconds.front();
      for (const Candidate* rival : rivals) fastest = std::min(fastest, rival->seconds.front());
      if (round > 0)
        std::erase_if(rivals,
                      [&](const Candidate* rival) { return rival->seconds.front() > hopeless * fastest; });
    }
    const auto leader = std::ranges::min_element(rivals, {}, &Trial::median);
    const bool wins =
        leader != rivals.end() && (*leader)->median() < winning_share * incumbent.seconds.front();
    return wins ? *leader : &incumbent;
  }

  const Draft& draft_;
  const Task& task_;
  Rehearsal& rehearsal_;
  const Workers& workers_;
  DiskCache* disk_;
  KernelCache cache_;  // so that losers push nothing out of the process's, nor out of the folder
  std::deque<Candidate> candidates_;
  std::set<Key> signatures_;
  int repeats_ = 1;
};

}  // namespace

std::vector<Trial> tune(Draft& draft, Queue& queue, std::span<const std::uint64_t> arguments,
                        const Workers& workers, DiskCache* disk) {
  const StoredChoices stored(disk, draft, queue);
  // The layers of a network repeat their kernels. The text of a default says what the axes are.
  std::map<std::pair<Key, std::string>, std::optional<std::string>> choices;
  const auto choice_for = [&](const Task& task) -> std::optional<std::string>& {
    const auto [choice, is_new] =
        choices.try_emplace({signature_of(task, task.launches), draft.usual_schedule(task)});
    if (is_new) choice->second = stored.find(task);
    return choice->second;
  };
  const auto settle = [&](Task& task, const std::string& choice) {
    if (!choice.empty()) task.launches = draft.launches_under(choice, task);
    task.is_settled = true;
  };

  // What is known is settled first, so that the rehearsal saves nothing for it, and may not be needed at all.
  for (Task& task : draft.tasks) {
    if (task.is_settled) continue;
    if (const std::optional<std::string>& choice = choice_for(task)) settle(task, *choice);
  }
  if (std::ranges::all_of(draft.tasks, &Task::is_settled)) return {};

  std::vector<Trial> trials;
  const auto choose = [&](const Task& task, Rehearsal& rehearsal) {
    std::optional<std::string>& choice = choice_for(task);
    if (!choice) {
      choice = Contest(draft, task, rehearsal, workers, disk).run(trials);
      stored.store(task, *choice);
    }
    return *choice;
  };
  try {
    Rehearsal rehearsal(draft, queue, arguments);
    for (Task& task : draft.tasks) {
      rehearsal.begin(task);
      const std::string choice = task.is_settled ? "" : choose(task, rehearsal);
      // What later kernels read comes from launches that the plan needs anyway.
      rehearsal.time(task.launches, compile(kernel_cache(), draft.target, task.launches, disk));
      settle(task, choice);
    }
  } catch (const MemoryError& error) {
    log(LogLevel::warning, "a plan runs untuned, since its trials have no room: {}", error.what());
  }
  return trials;
}

}  // namespace sinter::runtime
