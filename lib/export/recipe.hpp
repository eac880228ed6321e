// What a call of an exported function does for one choice of its sizes, and the tape of numbers that says so.
#pragma once

#include "jit/plan.hpp"
#include "lib/returns.hpp"

#include <span>
#include <string_view>
#include <vector>

namespace sinter::lib {

// Its inputs are the arguments, and then its constants.
struct Recipe {
  struct Step {
    std::int64_t blocks = 0;
    std::vector<int> slots = {};
    std::vector<std::int64_t> offsets = {};  // by which the first of those are moved
    std::vector<std::uint64_t> numbers = {};
    // These two are known only once all sizes have been planned, so they end the tape.
    std::int64_t kernel = 0;
    std::vector<std::uint64_t> literals = {};
  };

  std::vector<Strides> strides = {};  // of the arguments
  std::vector<int> constants = {};    // of the archive
  std::vector<int> written = {};      // inputs
  runtime::Slots slots = {};
  Returns returns = {};
  std::vector<Step> steps = {};
};

// Without its end.
std::vector<std::int64_t> to_tape(const Recipe& recipe);

// Throws FileError unless every number that it holds refers to something in it. Its device is still to be
// set.
Recipe from_tape(std::span<const std::int64_t> tape, std::string_view subject);

}  // namespace sinter::lib
