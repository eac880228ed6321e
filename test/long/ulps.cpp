// Prints the worst error of each math function, and fails if one is out of bounds.
//   ulps [FUNCTION]...
// On the CPU a function of one float32 gets every input. All else gets a dense sample.
#include "test/support/accuracy.hpp"

#include <fmt/format.h>

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

namespace {

namespace sn = sinter;
using namespace test::accuracy;

constexpr std::uint64_t all_floats = std::uint64_t{1} << 32;
constexpr int chunk = 1 << 18, sample = 1 << 22;
// It is prime, so a GPU's inputs have all patterns in their low bits.
constexpr int gpu_stride = 61;

struct Place {
  const char* name;
  sn::Device device;
  sn::Context context;
};

std::vector<Place> places() {
  std::vector<Place> found;
  for (const auto& [name, isa] :
       {std::pair("portable", sn::CpuIsa::portable), std::pair("avx2", sn::CpuIsa::avx2),
        std::pair("avx512", sn::CpuIsa::avx512)})
    if (sn::is_available(isa)) found.push_back({name, {}, sn::Context({.cpu_isa = isa, .threads = 1})});
  if (sn::is_available(sn::Device::cuda())) found.push_back({"cuda", sn::Device::cuda(), sn::Context()});
  return found;
}

// Rules out nearly all inputs, in a tenth of the time.
bool is_surely_within(float actual, double expected, double ulps) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  if (expected == 0 || std::abs(expected) >= 0x1p128) return actual == static_cast<float>(expected);
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(expected) & 0x7ff0ULL << 48);
  return std::abs(actual - expected) <= ulps * std::max(binade, 0x1p-126) * 0x1p-23;
}

// For each place.
class Errors {
 public:
  Errors(const Function& function, const std::vector<Place>& places)
      : function_(function), places_(places), worst_(places.size()) {}

  // Of every so many floats.
  std::vector<double> of_floats(int stride) && {
    in_parallel(static_cast<int>(all_floats / stride / chunk), [&](int part) {
      Cases<float> cases{std::vector<float>(chunk), std::vector<float>(chunk)};
      for (int k = 0; k < chunk; ++k)
        cases.x[k] =
            std::bit_cast<float>(static_cast<std::uint32_t>((std::uint64_t{chunk} * part + k) * stride));
      add(cases, function_.roughly);
    });
    return std::move(worst_);
  }

  template <class T>
  std::vector<double> of_sample(const Cases<T>& all) && {
    in_parallel(static_cast<int>((all.x.size() + chunk - 1) / chunk), [&](int part) {
      const std::size_t begin = std::size_t{chunk} * part, end = std::min(begin + chunk, all.x.size());
      add(Cases<T>{{&all.x[begin], all.x.data() + end}, {&all.y[begin], all.y.data() + end}},
          function_.expected);
    });
    return std::move(worst_);
  }

 private:
  static void in_parallel(int parts, const std::function<void(int)>& work) {
    std::atomic<int> next = 0;
    std::vector<std::jthread> threads(std::thread::hardware_concurrency());
    for (std::jthread& thread : threads)
      thread = std::jthread([&] {
        for (int part = next++; part < parts; part = next++) work(part);
      });
  }

  template <class T, class Wide>
  void add(const Cases<T>& cases, Wide (*reference)(Wide, Wide)) {
    std::vector<Wide> expected(cases.x.size());
    std::ranges::transform(cases.x, cases.y, expected.begin(), reference);
    for (std::size_t p = 0; p < places_.size(); ++p) {
      const sn::ContextScope scope(places_[p].context);
      const std::vector<T> actual = cases.through(function_, places_[p].device);
      double worst = raise(p, 0);
      for (std::size_t k = 0; k < actual.size(); ++k) {
        if constexpr (std::same_as<Wide, double>)
          if (is_surely_within(actual[k], expected[k], worst)) continue;
        worst =
            std::max(worst, static_cast<double>(error_of(actual[k], expected[k], cases.x[k], cases.y[k])));
      }
      raise(p, worst);
    }
  }

  // A double may have vanished or overflowed where the exact result does not.
  template <class T>
  Exact error_of(T actual, Exact expected, T x, T y) const {
    return ulps_between(actual, expected == 0 || std::isinf(expected) ? function_.expected(x, y) : expected);
  }

  double raise(std::size_t place, double error) {
    const std::scoped_lock lock(mutex_);
    return worst_[place] = std::max(worst_[place], error);
  }

  const Function& function_;
  const std::vector<Place>& places_;
  std::mutex mutex_;
  std::vector<double> worst_;
};

// Gives whether all are within bounds.
bool print_row(const Function& function, int arity, const std::vector<Place>& places) {
  std::vector<double> errors = Errors(function, places).of_sample(whole_range<float>(arity, sample));
  for (const bool on_cpu : {true, false}) {
    std::vector<Place> some;
    std::ranges::copy_if(places, std::back_inserter(some),
                         [&](const Place& p) { return (p.device == sn::Device()) == on_cpu; });
    if (arity == 2 || some.empty()) continue;
    const std::vector<double> swept = Errors(function, some).of_floats(on_cpu ? 1 : gpu_stride);
    const auto first = errors.begin() + (on_cpu ? 0 : std::ssize(places) - 1);
    std::transform(swept.begin(), swept.end(), first, first, std::ranges::max);
  }
  std::ranges::copy(Errors(function, places).of_sample(whole_range<double>(arity, sample)),
                    std::back_inserter(errors));
  fmt::print("| `{}` | {:.2f} |\n", function.name, fmt::join(errors, " | "));
  std::fflush(stdout);
  return std::ranges::max(errors) <= function.ulps;
}

}  // namespace

int main(int argc, char** argv) {
  const std::set<std::string_view> names(argv + 1, argv + argc);
  const std::vector<Place> all = places();
  std::string heading = "| ULP |", rule = "|---|";
  for (const char* dtype : {"float32", "float64"}) {
    for (const Place& place : all) {
      heading += fmt::format(" {}, {} |", dtype, place.name);
      rule += "--:|";
    }
  }
  fmt::print("{}\n{}\n", heading, rule);
  if (all.empty()) return EXIT_FAILURE;
  bool holds = true;
  for (const int arity : {1, 2})
    for (const Function& function :
         arity == 1 ? unary_functions() : std::vector{BINARY(atan2), BINARY(pow), BINARY(fmod, 0)})
      if (names.empty() || names.contains(function.name)) holds &= print_row(function, arity, all);
  return holds ? EXIT_SUCCESS : EXIT_FAILURE;
}
