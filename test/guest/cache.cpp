// A cache folder, as fresh processes see it. This program starts itself for each, and uses sinter only there.
#include "test/guest/process.hpp"
#include "test/support/folder.hpp"

#include <sinter/sinter.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <fstream>
#include <random>
#include <thread>

namespace guest {
namespace {

namespace fs = std::filesystem;
namespace sn = sinter;
using sn::Tensor;
using sn::testing::TemporaryFolder;

struct Report {
  sn::Stats stats;
  std::uint64_t bits = 0;  // a hash of all results
  int warnings = 0;
  int trials = 0;
  bool has_llvm = false;
};

// What a child is to do. It is its command line.
struct Job {
  std::string work = "mixed";
  std::string folder = "unset";  // for Options::cache_dir
  int seed = 0;                  // decides the order of its calls
  std::int64_t disk_bytes = sn::CacheLimits{}.disk_bytes;
};

std::uint64_t hash_of(const Tensor& result) {
  const std::vector<float> values = result.to_vector<float>();
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

Tensor input(std::int64_t rows, std::int64_t columns) {
  std::vector<float> values(rows * columns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 7919 % 1000) / 100;
  return sn::reshape(sn::tensor(values), {rows, columns});
}

// A few kernels at several sizes each, in an order that depends on the seed and on how the threads race.
std::uint64_t mixed_work(const sn::Context& context, int seed, sn::Device device) {
  constexpr std::array<Tensor (*)(const Tensor&), 4> functions{
      [](const Tensor& x) { return sn::softmax(x); }, [](const Tensor& x) { return sn::sin(x * 1e20); },
      [](const Tensor& x) { return sn::sum(x * x, 0); }, [](const Tensor& x) { return sn::cumsum(x, 1); }};
  std::vector<std::array<int, 3>> calls;
  for (int function = 0; function < std::ssize(functions); ++function)
    for (const auto& [rows, columns] : {std::pair{8, 64}, {24, 64}, {40, 64}, {24, 320}})
      calls.push_back({function, rows, columns});
  std::shuffle(calls.begin(), calls.end(), std::mt19937(seed));

  std::atomic<std::size_t> next = 0;
  std::atomic<std::uint64_t> bits = 0;
  const auto work = [&] {
    const sn::ContextScope scope(context);
    for (std::size_t k = next++; k < calls.size(); k = next++)
      bits += hash_of(functions[calls[k][0]](input(calls[k][1], calls[k][2]).to(device)));
  };
  {
    const std::array threads{std::jthread(work), std::jthread(work), std::jthread(work)};
  }
  return bits;
}

void do_job(const Job& job) {
  alarm(100);  // A child that hangs must not outlive the test.
  Report report;
  sn::set_log_sink([&](sn::LogLevel, std::string_view) { ++report.warnings; }, sn::LogLevel::warning);
  sn::set_cache_limits({.disk_bytes = job.disk_bytes});
  sn::Options options{.autotune = job.work == "tuned",
                      .trial_log = [&](const std::string&) { ++report.trials; }};
  if (job.folder != "unset") options.cache_dir = job.folder;
  if (job.work == "tuned") options.threads = 1 + job.seed;
  if (job.work == "portable") options.cpu_isa = sn::CpuIsa::portable;
  if (job.work == "interpreted") options.cpu_isa = sn::CpuIsa::interpreter;
  if (const rlimit none{}; job.work == "no-files") setrlimit(RLIMIT_FSIZE, &none);
  const sn::Context context(options);
  if (job.work == "wandering") fs::current_path("elsewhere");

  const sn::ContextScope scope(context);
  report.bits =
      job.work == "mixed" || job.work == "gpu"
          ? mixed_work(context, job.seed, job.work == "gpu" ? sn::Device::cuda() : sn::Device::cpu())
          : hash_of(sn::sum(sn::softmax(input(64, 200)), 0)) + hash_of(input(3, 5) + 1);
  report.stats = sn::stats();
  report.has_llvm = is_mapped("sinter-llvm");
  require(write(STDOUT_FILENO, &report, sizeof report) == sizeof report, "the report is sent");
}

class Child {
 public:
  explicit Child(const Job& job) {
    std::array<int, 2> ends{};
    require(pipe(ends.data()) == 0 && (pid_ = fork()) >= 0, "a child starts");
    if (pid_ == 0) {
      dup2(ends[1], STDOUT_FILENO);
      execl("/proc/self/exe", "cache", job.work.c_str(), job.folder.c_str(), std::to_string(job.seed).c_str(),
            std::to_string(job.disk_bytes).c_str(), nullptr);
      std::_Exit(EXIT_FAILURE);
    }
    close(ends[1]);
    output_ = ends[0];
  }

  Report finish() const {
    Report report;
    require(read(output_, &report, sizeof report) == sizeof report && wait() == 0, "a child succeeds");
    return report;
  }

  // False if it had ended already.
  bool kill() const { return ::kill(pid_, SIGKILL) == 0 && WIFSIGNALED(wait()); }

 private:
  int wait() const {
    int status = -1;
    waitpid(pid_, &status, 0);
    close(output_);
    return status;
  }

  pid_t pid_ = -1;
  int output_ = -1;
};

Report run(const Job& job) { return Child(job).finish(); }

void require_warm(const Job& job, const Report& cold) {
  const Report warm = run(job);
  require(warm.stats.compiles == 0 && warm.stats.disk_hits > 0, "a warm process compiles nothing");
  require(!warm.has_llvm, "a warm process does not load LLVM");
  require(warm.bits == cold.bits, "a warm process gives the same bits");
  require(warm.warnings == 0 && warm.trials == 0, "a warm process has no warning and no trial");
}

void warm() {
  const TemporaryFolder folder;
  const Report plain = run({});
  const Report cold = run({.folder = folder.path()});
  require(cold.stats.compiles > 0 && cold.has_llvm && cold.warnings == 0, "a cold process compiles");
  require(cold.bits == plain.bits, "the folder changes no result");
  require(std::ssize(folder.files(".sinter")) == cold.stats.compiles, "each compile leaves an entry");
  for (int seed = 0; seed < 8; ++seed) require_warm({.folder = folder.path(), .seed = seed}, cold);
}

void warm_on_gpu() {
  if (!sn::is_available(sn::Device::cuda())) skip("there is no GPU");
  const TemporaryFolder folder;
  const Report cold = run({"gpu", folder.path(), 1}), again = run({"gpu", folder.path(), 2});
  require(cold.stats.compiles > 0 && again.stats.compiles == 0, "a second process compiles nothing");
  require(again.bits == cold.bits && again.warnings == 0, "stored kernels give the same bits");
}

void targets() {
  const TemporaryFolder folder;
  require(run({"interpreted", folder.path()}).warnings == 0 && folder.files().empty(),
          "the interpreter stores nothing");
  if (!sn::is_available(sn::CpuIsa::avx2)) skip("there is only one instruction set here");
  const Report best = run({"small", folder.path()});
  const Report portable = run({"portable", folder.path()});
  require(portable.stats.disk_hits == 0, "targets share no entry");
  require_warm({"small", folder.path()}, best);
  require_warm({"portable", folder.path()}, portable);
}

void tuned() {
  const TemporaryFolder folder;
  const Report cold = run({"tuned", folder.path()});
  require(cold.trials > 0, "a cold process tunes");
  require_warm({"tuned", folder.path()}, cold);
  require(run({"tuned", folder.path(), 1}).trials > 0 || std::thread::hardware_concurrency() < 2,
          "another number of threads is tuned afresh");
}

void killed() {
  const TemporaryFolder folder;
  std::deque<Child> children;
  for (int seed = 0; seed < 8; ++seed) children.emplace_back(Job{.folder = folder.path(), .seed = seed});
  int killed = 0;
  for (std::size_t entries = 1; entries <= 4; ++entries) {
    while (folder.files(".sinter").size() < entries) std::this_thread::yield();
    killed += children.front().kill() ? 1 : 0;
    children.pop_front();
  }
  require(killed > 0, "a process was killed midway");
  const Report plain = run({});
  for (const Child& child : children) {
    const Report report = child.finish();
    require(report.bits == plain.bits && report.warnings == 0, "the others notice nothing");
  }
  require_warm({.folder = folder.path(), .seed = 8}, plain);
}

void damaged() {
  const TemporaryFolder folder;
  const Job job{"small", folder.path()};
  const Report cold = run(job);
  const std::array<void (*)(const std::string&), 4> damages{
      [](const std::string& file) { fs::resize_file(file, 0); },
      [](const std::string& file) { fs::resize_file(file, fs::file_size(file) - 1); },
      [](const std::string& file) { std::ofstream(file, std::ios::app) << 'x'; },
      [](const std::string& file) { std::fstream(file).seekp(-40, std::ios::end) << "damage"; }};
  for (const auto damage : damages) {
    std::ranges::for_each(folder.files(), damage);
    const Report again = run(job);
    require(again.stats.compiles == cold.stats.compiles && again.bits == cold.bits,
            "damaged entries are rebuilt");
    require_warm(job, cold);
  }
}

void bounded() {
  const TemporaryFolder folder;
  constexpr std::int64_t limit = 4 * 4096;
  const Report report = run({.folder = folder.path(), .disk_bytes = limit});
  std::uintmax_t bytes = 0;
  for (const std::string& file : folder.files()) bytes += fs::file_size(file);
  require(report.stats.compiles > 4 && folder.files(".sinter").size() <= 4, "entries are evicted");
  require(bytes > 0 && bytes <= limit && report.warnings == 0, "the folder stays within its bound");
}

// Permissions would not stop root.
void unwritable() {
  const TemporaryFolder folder;
  std::ofstream(folder / "file") << "mine";
  const Report plain = run({"small"});
  for (const Job& job : {Job{"small", folder / "file"}, Job{"small", folder / "file/below"},
                         Job{"small", folder / std::string(300, 'n')}, Job{"no-files", folder / "full"}}) {
    const Report report = run(job);
    require(report.bits == plain.bits && report.warnings == 1, "an unwritable folder costs one warning");
  }
  require(folder.files(".sinter").empty() && folder.files(".tmp").empty(), "it leaves nothing behind");

  run({"small", folder / "full"});
  require_warm({"no-files", folder / "full"}, plain);
}

void paths() {
  const TemporaryFolder folder;
  fs::current_path(folder.path());
  fs::create_directory("elsewhere");
  const std::string name = "new/a cache/żółć";
  const Report cold = run({"wandering", "./" + name + "//"});
  require(fs::is_empty("elsewhere"), "a relative path means what it did when the context was made");
  require(fs::status(name).permissions() == fs::perms::owner_all, "the folder is private");
  require_warm({"small", folder / name}, cold);

  setenv("SINTER_CACHE_DIR", name.c_str(), 1);
  require_warm({"small"}, cold);
  require(run({"small", ""}).stats.disk_hits == 0, "an empty option turns the variable off");
  require(run({"small", "~"}).stats.disk_hits == 0 && fs::is_directory("~"),
          "the option wins, and is taken as it is");
}

}  // namespace
}  // namespace guest

int main(int argc, char** argv) {
  using namespace guest;
  if (argc == 5) {
    do_job({argv[1], argv[2], std::stoi(argv[3]), std::stoll(argv[4])});
    return 0;
  }
  unsetenv("SINTER_CACHE_DIR");
  unsetenv("SINTER_CPU_ISA");
  run_case(argc, argv,
           {{"warm", warm},
            {"gpu", warm_on_gpu},
            {"targets", targets},
            {"tuned", tuned},
            {"killed", killed},
            {"damaged", damaged},
            {"bounded", bounded},
            {"unwritable", unwritable},
            {"paths", paths}});
}
