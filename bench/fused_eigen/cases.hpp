// Eigen programs that are written once, and run both plain and fused.
#pragma once

#include <sinter/eigen.hpp>

#include <functional>
#include <string>
#include <vector>

namespace bench {

// For every fused statement. A `min_size` of 0 shows where kernels draw level with Eigen.
inline sinter::EigenOptions options;

struct Program {
  // Each runs it so many times, over the same arrays.
  std::function<void(std::int64_t)> plain, fused;
  // Gives the results, one after another, and sets them to zero.
  std::function<std::vector<float>()> take_results;
  int statements;
};

struct Case {
  std::string name;
  // About this many elements in the main array.
  Program (*make)(Eigen::Index elements);
  bool memory_bound = true;
};

// The rows of the benchmark suite that whole-array statements can express.
std::vector<Case> suite_cases();
// Statements that Eigen runs about as fast as can be, and others that try the threshold.
std::vector<Case> latency_cases();
// The same for matrix products.
std::vector<Case> product_cases();

// The values repeat, since drawing them all would take longer than timing them.
void fill(float* values, Eigen::Index count, float low, float high);

template <class Plain, class... Extents>
Plain uniform(float low, float high, Extents... extents) {
  Plain plain(extents...);
  fill(plain.data(), plain.size(), low, high);
  return plain;
}

// A row of this length, or the side of a square if there are few elements.
inline Eigen::Index width_of(Eigen::Index elements, Eigen::Index length) {
  return elements >= 4 * length ? length : static_cast<Eigen::Index>(std::sqrt(elements) / 2) * 2;
}

// `body(left, results...)` owns its inputs, and runs statements of the form `left(target) = ...`.
template <int Statements, class Body, class... Results>
Program program_of(Body body, const Results&... results) {
  const auto state =
      std::make_shared<std::pair<Body, std::tuple<Results...>>>(std::move(body), std::tuple(results...));
  const auto run = [state](auto&& left) {
    std::apply([&](auto&... each) { state->first(left, each...); }, state->second);
  };
  const auto repeat = [](const auto& once) {
    return [once](std::int64_t count) {
      for (; count > 0; --count) {
        once();
        asm volatile("" ::: "memory");
      }
    };
  };
  const auto plain = [run] { run([](auto&& target) -> auto&& { return target; }); };
  const auto fused = [run] {
    if constexpr (Statements == 1) {
      run([](auto&& target) { return sinter::fused(target, options); });
    } else {
      sinter::EigenBatch batch(options);
      run(batch);
      batch.run();
    }
  };
  const auto take_results = [state] {
    std::vector<float> all;
    const auto take = [&](auto& result) {
      all.insert(all.end(), result.data(), result.data() + result.size());
      std::fill_n(result.data(), result.size(), 0);
    };
    std::apply([&](auto&... each) { (take(each), ...); }, state->second);
    return all;
  };
  return {repeat(plain), repeat(fused), take_results, Statements};
}

}  // namespace bench
