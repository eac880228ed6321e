// Makes up schedules, many of them illegal, from nothing but the text of a kernel's default.
#pragma once

#include <sinter/error.hpp>
#include <sinter/explain.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <random>
#include <sstream>

namespace test {

class RandomSchedules {
 public:
  using Chooser = std::function<std::string(const sinter::KernelReport&)>;

  RandomSchedules(std::uint64_t seed, bool for_gpu) : random_(seed), for_gpu_(for_gpu) {}

  std::string like(const std::string& usual, bool multiplies = false) {
    std::array<std::vector<std::string>, 2> axes;  // parallel, reduced
    std::istringstream words(usual);
    bool reduced = false;
    for (std::string word; words >> word;) {
      reduced |= word == "reduce";
      if (const auto equals = word.find('='); equals != std::string::npos)
        axes[one_in(30) != reduced].push_back(word.substr(0, equals));
    }
    if (multiplies && axes[0].size() >= 2 && !axes[1].empty() && !one_in(8)) return product(axes[0], axes[1]);
    const bool lanes_reduce = !axes[1].empty() && (axes[0].empty() || one_in(2));
    std::string text = side("parallel", axes[0], !lanes_reduce) + side("reduce", axes[1], lanes_reduce);
    if (for_gpu_ && one_in(3)) return text + "staged";
    text += pick<std::string>({"", "tail peeled;", "tail scalar;"});
    for (const char* flag : {"streaming;", "streaming loads;"}) text += one_in(4) ? flag : "";
    if (!for_gpu_ && one_in(4)) text += "realigned;";
    if (axes[1].empty() && one_in(4)) text += "columns outside;";
    if (!axes[1].empty() && one_in(2)) {
      text += for_gpu_ ? "realigned;"
              : lanes_reduce
                  ? pick<std::string>({"keep rows;", "owners 3;"})
                  : pick<std::string>({"keep rows;", "owners 2;", "columns inside;", "columns inside;"});
    }
    if (one_in(3))
      text += "prefetch " + pick<std::string>({"1", "7", "64"}) + pick<std::string>({"", " along a"});
    return text;
  }

  // By what the callback is shown of a kernel.
  using Texts = std::map<std::string, std::string>;

  // Plans again and again, each time with a new schedule in place of the one that was refused.
  Texts until_legal(const std::function<void(const Chooser&)>& plan) {
    Texts texts;
    for (int attempts_left = 2000;; --attempts_left) {
      try {
        plan([&](const sinter::KernelReport& kernel) {
          const auto [entry, is_new] = texts.try_emplace(key_of(kernel));
          return is_new ? entry->second = like(kernel.schedule, multiplies(kernel)) : entry->second;
        });
        return texts;
      } catch (const sinter::ValueError& error) {
        const auto was_refused = [&](const auto& entry) {
          return std::string(error.what()).starts_with("schedule \"" + entry.second + '"');
        };
        if (std::erase_if(texts, was_refused) == 0 || attempts_left == 0) throw;
      }
    }
  }

  static Chooser from(const Texts& texts) {
    return [texts](const sinter::KernelReport& kernel) { return texts.at(key_of(kernel)); };
  }

  static std::string listed(const Texts& texts) {
    std::string lines;
    for (const auto& [kernel, text] : texts) lines.append(kernel).append("\n  -> ").append(text) += '\n';
    return lines;
  }

 private:
  static std::string key_of(const sinter::KernelReport& kernel) {
    return kernel.operators.back() + " of " + kernel.schedule;
  }
  static bool multiplies(const sinter::KernelReport& kernel) {
    return std::ranges::any_of(kernel.operators,
                               [](const std::string& name) { return name.ends_with("matmul"); });
  }
  bool one_in(unsigned count) { return random_() % count == 0; }
  template <class Option>
  Option pick(std::initializer_list<Option> options) {
    return options.begin()[random_() % options.size()];
  }

  std::string side(const std::string& role, std::vector<std::string> axes, bool has_lanes) {
    if (one_in(3)) std::ranges::shuffle(axes, random_);
    std::string text;
    for (std::size_t k = 0; k < axes.size();) {
      text += role + ' ' + axes[k++];
      while (k < axes.size() && one_in(3)) text += ' ' + axes[k++];
      text += ':' + factors(k == axes.size(), has_lanes && k == axes.size()) + "; ";
    }
    return text;
  }

  // The axes that it does not name are the batch.
  std::string product(std::vector<std::string> parallel, const std::vector<std::string>& reduced) {
    if (one_in(3)) std::ranges::shuffle(parallel, random_);
    std::array<std::string, 4> parts;  // for the rows, the columns and the depth, and then a clause
    const auto factor = [&](const char* name, std::initializer_list<int> options) {
      return ' ' + (name + (' ' + std::to_string(pick(options))));
    };
    if (!for_gpu_) {
      parts = {factor("serial", {1, 5, 12, 64}) + factor("panel", {1, 3, 4, 6, 12}),
               factor("serial", {1, 2, 3, 40}) + factor("lanes", {1, 2, 4, 8, 16}) +
                   factor("panel", {1, 6, 8, 16, 24}),
               factor("grid", {1, 1, 2}) + factor("panel", {1, 7, 32, 256}),
               pick<std::string>({"", "tail peeled"})};
    } else if (one_in(4)) {
      parts = {" serial 1", " serial 1", " grid 1", "library"};
    } else {
      parts = {factor("serial", {1, 2, 4}) + factor("unroll", {1, 2, 4}) + factor("threads", {8, 16, 32}),
               factor("unroll", {1, 2, 4}) + factor("threads", {8, 16}) + factor("lanes", {2, 4, 8}),
               one_in(4) ? " serial 128" : " grid 1",
               factor("stages", {2, 3, 5}) + (one_in(2) ? ";" + factor("multipliers", {128, 256}) : "")};
    }
    std::string depth;
    for (const std::string& axis : reduced) depth += ' ' + axis;
    return "parallel " + parallel.end()[-2] + ':' + parts[0] + "; parallel " + parallel.back() + ':' +
           parts[1] + "; reduce" + depth + ':' + parts[2] + "; " + parts[3];
  }

  std::string factors(bool is_last, bool has_lanes) {
    std::string text;
    const auto maybe = [&](bool wanted, const std::string& name, std::initializer_list<int> options) {
      if (wanted) text += ' ' + name + ' ' + std::to_string(pick(options));
    };
    maybe(one_in(2), one_in(2) ? "grid" : "serial", {1, 2, 3, 5, 300});
    maybe(for_gpu_ && has_lanes && one_in(4), "cluster", {2, 3});
    maybe(one_in(is_last ? 3 : 8), "unroll", {2, 3});
    maybe(for_gpu_ && has_lanes, "threads", {1, 2, 4, 8, 16, 32, 32, 32, 48, 64, 96});
    maybe(for_gpu_ && !has_lanes && one_in(is_last ? 2 : 6), "threads", {2, 3, 4, 8, 16, 32});
    maybe(has_lanes, "lanes", {1, 2, 4, 8, 16});
    maybe(!has_lanes && one_in(is_last ? 3 : 6), "packed", {2, 3, 4, 5, 8});
    return one_in(3) ? text + " any extent" : text;
  }

  std::mt19937_64 random_;
  bool for_gpu_;
};

}  // namespace test
