#include "lib/cuts.hpp"

#include <algorithm>
#include <limits>

namespace sinter::lib {
namespace {

// A piece computes at most this many statements, and unless it is the last, at least half as many.
constexpr std::size_t piece_size = 1024;
// A chain that has grown between this many evaluations is taken for a loop.
constexpr int loop_turns = 3;

double bytes_of(const Statement& statement) {
  return static_cast<double>(statement.expression->elements()) *
         ir::bytes_of(statement.expression->node.dtype);
}

// What a cut after one statement would store, and a fingerprint of the statements just before it.
struct Cut {
  double bytes;
  std::uint64_t fingerprint;
  int end;
};

std::vector<Cut> possible_cuts(const std::vector<Statement>& statements) {
  std::vector<Cut> cuts;
  std::vector<double> released(statements.size());
  double live = 0;
  std::uint64_t fingerprint = 0;
  for (int i = 0; i < std::ssize(statements); ++i) {
    const Statement& statement = statements[i];
    if (!statement.is_computed()) continue;
    if (statement.last_use >= 0 && !statement.is_wanted) {
      live += bytes_of(statement);
      released[statement.last_use] += bytes_of(statement);
    }
    live -= released[i];
    // Shifting forgets all but the last 64 statements.
    const ir::Node& node = statement.expression->node;
    fingerprint = 2 * fingerprint + mix(mix(static_cast<int>(node.kind) + 1, static_cast<int>(node.op)),
                                        static_cast<int>(node.dtype));
    // The results of one call come from one launch.
    const bool splits_call =
        node.call && i + 1 < std::ssize(statements) && statements[i + 1].expression->node.call == node.call;
    cuts.push_back({splits_call ? std::numeric_limits<double>::infinity() : live, fingerprint, i + 1});
  }
  return cuts;
}

}  // namespace

std::vector<int> cut_into_pieces(const Program& program) {
  std::vector<int> ends;
  if (program.statements.size() > piece_size) {
    const std::vector<Cut> cuts = possible_cuts(program.statements);
    for (auto first = cuts.begin(); cuts.end() - first > std::ptrdiff_t{piece_size};) {
      const auto best = std::ranges::min_element(
          first + piece_size / 2, first + piece_size, {},
          [](const Cut& cut) { return std::tuple(cut.bytes, cut.fingerprint, -cut.end); });
      ends.push_back(best->end);
      first = best + 1;
    }
  }
  ends.push_back(static_cast<int>(program.statements.size()));
  return ends;
}

bool keep_loop_state(Program& program) {
  // Through how many evaluations the chain that leads to each statement has been growing.
  std::vector<int> turns(program.statements.size());
  bool found = false;
  for (std::size_t i = 0; i < turns.size(); ++i) {
    Statement& statement = program.statements[i];
    if (!statement.is_computed()) continue;
    const unsigned times = statement.expression->times_computed;
    for (const int operand : statement.operands) {
      const Expression& source = *program.statements[operand].expression;
      if (program.statements[operand].is_computed() && source.elements() >= statement.expression->elements())
        turns[i] = std::max(turns[i], turns[operand] + (source.times_computed > times ? 1 : 0));
    }
    if (turns[i] < loop_turns || times > 0 || !statement.expression->has_handle || statement.is_wanted)
      continue;
    found = statement.is_wanted = true;
    turns[i] = 0;
  }
  return found;
}

}  // namespace sinter::lib
