// The host's log sink.
#include "test/support/check.hpp"

#include <algorithm>
#include <future>

namespace test {
namespace {

struct ScopedSink {
  explicit ScopedSink(std::function<void(sn::LogLevel, std::string_view)> sink,
                      sn::LogLevel least = sn::LogLevel::info) {
    sn::set_log_sink(std::move(sink), least);
  }
  ~ScopedSink() { sn::set_log_sink({}); }
};

// Plans and compiles afresh, which the log tells of. It gives 6.
float cold_call(const Place& place) {
  sn::clear_caches();
  return sn::sum(floats({1, 2, 3}, place)).item<float>();
}

TEST_CASE("a sink gets the messages of its level and above, until it is replaced", "[context]") {
  on_cpu([](const Place& place) {
    for (const sn::LogLevel least : {sn::LogLevel::trace, sn::LogLevel::debug, sn::LogLevel::info}) {
      std::vector<sn::LogLevel> levels;
      std::string text;
      {
        const ScopedSink sink(
            [&](sn::LogLevel level, std::string_view message) {
              levels.push_back(level);
              text += message;
            },
            least);
        cold_call(place);
      }
      REQUIRE(!levels.empty());
      CHECK(std::ranges::min(levels) == least);
      CHECK(text.find("planned") != std::string::npos);
      levels.clear();
      cold_call(place);
      CHECK(levels.empty());
    }
  });
}

TEST_CASE("a sink may throw, or replace itself", "[context]") {
  on_cpu([](const Place& place) {
    int calls = 0;
    const ScopedSink throwing([&](sn::LogLevel, std::string_view) { throw ++calls; });
    CHECK(cold_call(place) == 6);
    CHECK(calls >= 2);

    const ScopedSink leaving([&](sn::LogLevel, std::string_view) {
      sn::set_log_sink({});
      ++calls;
    });
    calls = 0;
    CHECK(cold_call(place) == 6);
    CHECK(calls == 1);
  });
}

TEST_CASE("a sink may be replaced while another thread logs", "[context]") {
  on_cpu([](const Place& place) {
    auto total = std::async(std::launch::async, [&] {
      const sn::ContextScope scope(sn::Context(place.options));
      float sum = 0;
      for (int call = 0; call < 10; ++call) sum += cold_call(place);
      return sum;
    });
    // Each sink's text dies straight after it has been replaced.
    while (total.wait_for(std::chrono::microseconds(50)) != std::future_status::ready) {
      std::string text;
      const ScopedSink sink([&](sn::LogLevel, std::string_view message) { text += message; });
      total.wait_for(std::chrono::microseconds(200));
    }
    CHECK(total.get() == 60);
  });
}

}  // namespace
}  // namespace test
