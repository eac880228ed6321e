// Times the same Eigen source plain and fused: at the large size, and then from 16 elements up.
// usage: sinter-bench-eigen [large|sweep|products] [PART OF A NAME] [MIN_SIZE]
#include "bench/fused_eigen/cases.hpp"

#include <fmt/core.h>

#include <chrono>
#include <random>

namespace bench {

void fill(float* values, Eigen::Index count, float low, float high) {
  constexpr Eigen::Index period = 131'071;
  static std::mt19937 engine(7);
  std::uniform_real_distribution draw(low, high);
  for (Eigen::Index i = 0; i < count; ++i) values[i] = i < period ? draw(engine) : values[i - period];
}

namespace {

// Floats may differ by rounding. A few elements may differ altogether, where one was within rounding of a
// tie.
void require_agreement(const Case& subject, const Program& program) {
  program.take_results();
  program.plain(1);
  const std::vector<float> plain = program.take_results();
  program.fused(1);
  const std::vector<float> fused = program.take_results();
  const auto count = std::ssize(plain);
  const Eigen::Map<const Eigen::ArrayXf> want(plain.data(), count), got(fused.data(), std::ssize(fused));
  if (got.size() != count ||
      count - ((got - want).abs() <= 1e-3F * (want.abs() + want.abs().mean())).count() > count / 10'000)
    throw std::runtime_error(subject.name + ": the plain and the fused results differ");
}

struct Times {
  double plain;
  double fused;
};

double nanoseconds(const std::function<void(std::int64_t)>& run, std::int64_t count) {
  const auto start = std::chrono::steady_clock::now();
  run(count);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count;
}

// The two take turns, so that a drift in the machine's speed reaches both. Each has a run first that is not
// timed, since they leave the arrays in different caches. Gives the medians.
Times time_both(const Program& program, std::size_t turns, double nanoseconds_per_turn) {
  const auto count = static_cast<std::int64_t>(nanoseconds_per_turn / nanoseconds(program.plain, 2)) + 1;
  std::vector<double> plain, fused;
  while (plain.size() < turns) {
    for (const auto& [run, times] : {std::pair(&program.plain, &plain), std::pair(&program.fused, &fused)}) {
      (*run)(1);
      times->push_back(nanoseconds(*run, count));
    }
  }
  std::ranges::sort(plain);
  std::ranges::sort(fused);
  return {plain[turns / 2], fused[turns / 2]};
}

std::int64_t kernels_of(const Program& program) {
  const std::int64_t before = sinter::stats().launches;
  program.fused(1);
  return sinter::stats().launches - before;
}

void print_large(const std::vector<Case>& cases) {
  fmt::print("{:<22}{:>8}{:>10}{:>10}{:>13}\n", "2^24 elements", "kernels", "plain ms", "fused ms",
             "plain/fused");
  double log_sum = 0;
  int count = 0;
  for (const Case& subject : cases) {
    const Program program = subject.make(1 << 24);
    require_agreement(subject, program);
    const auto [plain, fused] = time_both(program, 5, 0);
    fmt::print("{:<22}{:>8}{:>10.1f}{:>10.1f}{:>13.2f}\n", subject.name, kernels_of(program), plain / 1e6,
               fused / 1e6, plain / fused);
    if (!subject.memory_bound) continue;
    log_sum += std::log(plain / fused);
    ++count;
  }
  if (count > 1)
    fmt::print("{:<50}{:>13.2f}\n\n", fmt::format("geomean, {} memory-bound", count),
               std::exp(log_sum / count));
}

// The bound for each statement is 1.1 times plain Eigen plus 100 ns.
void print_sweep(const std::vector<Case>& cases) {
  constexpr int first = 4, last = 20;
  fmt::print("fused / (1.1 * plain + 100 ns) at 2^k elements; * marks a kernel\n{:<20}", "k");
  for (int k = first; k <= last; ++k) fmt::print("{:>5} ", k);
  fmt::print("\n");
  double worst = 0;
  for (const Case& subject : cases) {
    fmt::print("{:<20}", subject.name);
    for (int k = first; k <= last; ++k) {
      const Program program = subject.make(Eigen::Index{1} << k);
      require_agreement(subject, program);
      const auto [plain, fused] = time_both(program, k < 20 ? 15 : 5, 3e5);
      const double ratio = fused / (1.1 * plain + 100 * program.statements);
      worst = std::max(worst, ratio);
      fmt::print("{:>5.2f}{}", ratio, kernels_of(program) > 0 ? '*' : ' ');
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
  fmt::print("worst {:.2f}\n", worst);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::string_view table = argc > 1 ? argv[1] : "", wanted = argc > 2 ? argv[2] : "";
  if (argc > 4 || (!table.empty() && table != "large" && table != "sweep" && table != "products")) {
    fmt::print(stderr, "usage: sinter-bench-eigen [large|sweep|products] [PART OF A NAME] [MIN_SIZE]\n");
    return 2;
  }
  if (argc > 3) bench::options.min_size = std::stoll(argv[3]);
  const auto chosen = [&](std::vector<bench::Case> cases) {
    std::erase_if(cases,
                  [&](const bench::Case& subject) { return subject.name.find(wanted) == std::string::npos; });
    return cases;
  };
  std::vector<bench::Case> cases = chosen(bench::suite_cases());
  if (table.empty() || table == "large") bench::print_large(cases);
  std::ranges::copy(chosen(bench::latency_cases()), std::back_inserter(cases));
  if (table.empty() || table == "sweep") bench::print_sweep(cases);
  if (table.empty() || table == "products") bench::print_sweep(chosen(bench::product_cases()));
} catch (const std::exception& error) {
  fmt::print(stderr, "FAILED {}\n", error.what());
  return 1;
}
