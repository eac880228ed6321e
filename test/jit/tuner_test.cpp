// The tuner's decisions, under a clock that says what the test wants.
#include "jit/tuner.hpp"

#include "backends/cpu/limits.hpp"
#include "jit/stored_choices.hpp"
#include "test/ir/cases.hpp"
#include "test/support/catch.hpp"
#include "test/support/folder.hpp"

namespace sinter::runtime {
namespace {

// Its kernels do nothing, and its schedules differ in their lanes: each has those of twice and half as many.
class Lanes final : public Target {
 public:
  struct Kernel : Executable {
    explicit Kernel(int lanes) : lanes(lanes) {}
    int lanes;
  };

  const std::string& name() const override { return name_; }
  const ir::Machine& machine() const override { return cpu::machine(); }
  ir::Limits limits() const override { return cpu::limits; }
  ir::Schedule schedule(const ir::Kernel& kernel, int /*threads*/) const override {
    return with_lanes(ir::plain(kernel), 4);
  }
  std::vector<ir::Schedule> candidates(const ir::Kernel&, const ir::Schedule& around) const override {
    return {with_lanes(around, around.lanes() / 2), with_lanes(around, around.lanes() * 2)};
  }
  std::shared_ptr<const Executable> compile(const ir::Loops& loops) const override {
    const int lanes =
        std::ranges::max(loops.instrs, {}, [](const ir::Instr& i) { return i.type.lanes; }).type.lanes;
    if (lanes == uncompilable) throw DeviceError("no \"registers\"\n\xff");
    return std::make_shared<Kernel>(lanes);
  }
  std::string source(const ir::Loops&) const override { return {}; }
  std::string assembly(const ir::Loops&) const override { return {}; }

  std::string image(const ir::Loops& loops) const override {
    return std::to_string(static_cast<const Kernel&>(*compile(loops)).lanes);
  }
  std::shared_ptr<const Executable> load(std::string_view image) const override {
    return std::make_shared<Kernel>(std::stoi(std::string(image)));
  }
  std::string toolchain() const override { return compiler; }

  std::string compiler = "old";
  int uncompilable = 0;

 private:
  static ir::Schedule with_lanes(ir::Schedule schedule, int lanes) {
    schedule.parallel.back().width = lanes;
    return schedule;
  }

  std::string name_ = "lanes";
};

// It gives the seconds for a kernel of so many lanes.
using Clock = std::function<double(int lanes)>;

class Timed final : public Queue {
 public:
  Timed(const Target& target, Clock clock) : target_(target), clock_(std::move(clock)) {}

  const Target& target() const override { return target_; }
  std::string model() const override { return make; }
  Allocation allocate(std::int64_t /*bytes*/) override { return nullptr; }
  Owner adopt(void*, Owner owner) override { return owner; }
  void announce(std::span<const Owner* const>, Use) override {}
  void launch(const Executable& kernel, std::span<const std::uint64_t>, std::int64_t) override {
    launched = static_cast<const Lanes::Kernel&>(kernel).lanes;
  }
  bool is_capturing() override { return captures; }
  double time(std::span<const Launch> launches) override {
    double seconds = 0;
    for (const Launch& each : launches)
      seconds += clock_(static_cast<const Lanes::Kernel*>(each.kernel)->lanes);
    return seconds;
  }
  void upload(void*, const void*, std::int64_t) override {}
  void download(void*, const void*, std::int64_t) override {}
  void copy(void*, const void*, std::int64_t) override {}
  void synchronize() override {}
  void check() override {}

  std::string make = "one";
  bool captures = false;
  int launched = 0;

 private:
  const Target& target_;
  Clock clock_;
};

class Tuned {
 public:
  explicit Tuned(Clock clock) : queue(target, std::move(clock)) {}

  // Gives the lanes of the kernel that ran.
  int run() {
    Words words{0};
    plan_.run(queue, words, workers_, [&](const std::string& line) { log += line + '\n'; });
    return queue.launched;
  }

  Lanes target;
  Timed queue;
  std::string log;

 private:
  Workers workers_{{}};
  Plan plan_{ir::Case(4, 64, 0).graph(), 1, target, {.autotune = true}, workers_};
};

TEST_CASE("The tuner follows a gain for two steps, and the plan keeps it", "[tuner]") {
  Tuned tuned([](int lanes) { return 1e-3 / lanes; });
  CHECK(tuned.run() == 16);
  CHECK(std::ranges::count(tuned.log, '\n') == 4);
  CHECK(tuned.log.ends_with(
      R"({"target":"lanes","kernel":0,"operators":["sub"],"schedule":"parallel a=4: serial 4; parallel b=64: )"
      R"(serial 64 lanes 16","default":false,"chosen":true,"launches":1,"runs":9,"microseconds":62.5})"
      "\n"));
  tuned.log.clear();
  CHECK(tuned.run() == 16);
  CHECK(tuned.log.empty());
}

TEST_CASE("The default stays unless another wins by more than the noise", "[tuner]") {
  CHECK(Tuned([](int lanes) { return lanes == 4 ? 1.0 : 0.99; }).run() == 4);
  CHECK(Tuned([turn = 0](int lanes) mutable { return lanes == 4 ? 0.8 + 0.2 * (++turn % 3) : 0.9; }).run() ==
        4);
  CHECK(Tuned([](int lanes) { return lanes == 2 ? 0.9 : 1.0; }).run() == 2);
}

TEST_CASE("A candidate that fails to compile or to launch is logged and skipped", "[tuner]") {
  Tuned tuned([](int lanes) { return lanes == 2 ? throw DeviceError("no launch") : 1.0 / lanes; });
  tuned.target.uncompilable = 8;
  CHECK(tuned.run() == 4);
  CHECK(tuned.log.find(R"(lanes 2","default":false,"chosen":false,"error":"no launch"})") !=
        std::string::npos);
  CHECK(tuned.log.find(R"("error":"no \"registers\"\n�"})") != std::string::npos);
}

TEST_CASE("Under capture the default runs, and tuning comes later", "[tuner]") {
  Tuned tuned([](int lanes) { return lanes == 8 ? 0.5 : 1.0; });
  tuned.queue.captures = true;
  CHECK(tuned.run() == 4);
  CHECK(tuned.log.empty());
  tuned.queue.captures = false;
  CHECK(tuned.run() == 8);
  tuned.queue.captures = true;
  CHECK(tuned.run() == 8);
}

TEST_CASE("A stored choice needs no rehearsal, where it was made and while it is legal", "[tuner][disk]") {
  const sinter::testing::TemporaryFolder folder;
  DiskCache* const disk = DiskCache::at(folder.path());
  const Workers workers({});
  Lanes target;
  int timed = 0;
  Timed queue(target, [&](int lanes) {
    ++timed;
    return lanes == 8 ? 0.5 : 1.0;
  });
  const auto draft_for = [&](int threads) {
    return Draft(ir::Case(4, 64, 0).graph(), 1, target, {.threads = threads}, workers);
  };
  const auto is_timed = [&](int threads = 1) {
    Draft draft = draft_for(threads);
    timed = 0;
    tune(draft, queue, Words{0}, workers, disk);
    CHECK(draft.tasks.at(0).launches.kernels.at(0).report.schedule.ends_with("lanes 8"));
    return timed > 0;
  };
  CHECK(is_timed());
  CHECK_FALSE(is_timed());
  CHECK(is_timed(2));
  queue.make = "another";
  CHECK(is_timed());
  target.compiler = "new";
  CHECK(is_timed());

  const Draft draft = draft_for(1);
  StoredChoices(disk, draft, queue).store(draft.tasks.at(0), "parallel b: lanes 3");
  CHECK(is_timed());
  CHECK_FALSE(is_timed());
}

}  // namespace
}  // namespace sinter::runtime
