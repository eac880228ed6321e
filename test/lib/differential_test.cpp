// Random programs under random conditions, in guarded memory. scripts/test-long runs many more than this.
#include "test/support/check.hpp"
#include "test/support/guarded_memory.hpp"
#include "test/support/programs.hpp"
#include "test/support/random_schedules.hpp"

#include <set>

namespace test {
namespace {

// The operators, dtypes and words of schedules that programs have had.
class Coverage {
 public:
  void add(const Exprs& outputs) {
    std::set<const Recipe*> visited;
    for (Exprs rest = outputs; !rest.empty();) {
      const Expr x = rest.back();
      rest.pop_back();
      if (!visited.insert(&x.recipe()).second) continue;
      seen_.insert({x.recipe().text.substr(0, x.recipe().text.find(' ')), sn::to_string(x.dtype())});
      std::ranges::copy(x.recipe().operands, std::back_inserter(rest));
    }
    ++programs_;
  }

  void add(const RandomSchedules::Texts& texts) {
    for (auto [kernel, text] : texts) {
      std::ranges::replace(text, ';', ' ');
      std::istringstream words(text);
      seen_.insert(std::istream_iterator<std::string>(words), {});
    }
  }

  // A few hundred programs cannot be expected to have everything.
  void require_all() const {
    if (programs_ < 3000) return;
    std::vector<std::string_view> wanted{
        "where",     "clip",          "astype",        "bitcast",        "arange",    "reshape",
        "transpose", "broadcast_to",  "slice",         "flip",           "concat",    "stack",
        "tile",      "pad",           "softmax",       "log_softmax",    "rms_norm",  "layer_norm",
        "matmul",    "scaled_matmul", "float8_e4m3fn", "float8_e5m2",    "take",      "take_along_axis",
        "index",     "index_add",     "index_put",     "put_along_axis", "assign",    "grid",
        "serial",    "unroll",        "lanes",         "packed",         "any",       "peeled",
        "scalar",    "streaming",     "loads",         "prefetch",       "realigned", "outside"};
    const auto want = [&](const auto& names) { wanted.insert(wanted.end(), names.begin(), names.end()); };
    for (const auto& names : {operator_names(1), operator_names(2), reduction_names(float32)}) want(names);
    want(scan_names);
    if (places().back().is_gpu())
      want(std::array{"threads", "cluster", "staged", "stages", "multipliers", "library"});
    if (!places().front().is_gpu()) want(std::array{"panel", "keep", "inside", "owners"});
    for (const std::string_view name : wanted) CHECK(seen(std::string(name)) == name);
    for (const DType dtype : all_dtypes) CHECK(seen(sn::to_string(dtype)) == sn::to_string(dtype));
  }

 private:
  std::string seen(const std::string& name) const { return seen_.contains(name) ? name : "never seen"; }

  std::set<std::string> seen_;
  int programs_ = 0;
};

TEST_CASE("random programs under random conditions", "[differential]") {
  Coverage coverage;
  for_each_seed(0, 200, [&](std::uint64_t seed) {
    Random random(~seed);
    const Exprs outputs = random.one_in(3) ? random_program_with_writes(seed) : random_program(seed);
    const Mode mode = random.pick(std::array{Mode::lazy, Mode::lazy, Mode::lazy, Mode::jit, Mode::jit,
                                             Mode::jit, Mode::jit, Mode::unfused});
    coverage.add(outputs);
    if (places().empty()) return compile_for_absent_gpu(build(outputs, sn::Device::cpu()));

    Place place = places()[seed % places().size()];
    const auto memory = std::make_shared<GuardedMemory>(place.device, seed);
    place.options.allocator = memory;
    place.options.threads = random.pick(std::array{0, 1, 1, 3});
    INFO("on " << place.name << ", " << to_string(mode));

    Tensors results;
    const auto run = [&](const RandomSchedules::Chooser& choose) {
      place.options.schedule = choose;
      const sn::ContextScope scope{sn::Context(place.options)};
      results = run_on(place, outputs, mode);
      sn::synchronize();
    };
    RandomSchedules::Texts texts;
    if (random.one_in(2)) texts = RandomSchedules(seed, place.is_gpu()).until_legal(run);
    coverage.add(texts);
    INFO(RandomSchedules::listed(texts));
    check_results(outputs, [&] {
      if (results.empty()) run({});
      return std::move(results);
    });
    CHECK(memory->overruns() == 0);
  });
  coverage.require_all();
}

}  // namespace
}  // namespace test
