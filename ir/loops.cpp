#include "ir/loops.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace sinter::ir {

std::string to_string(const Loops& loops) {
  constexpr std::array names{"constant", "argument", "block",           "thread",   "lane",
                             "splat",    "op",       "shuffle",         "patch",    "call",
                             "load",     "store",    "atomic",          "prefetch", "load_peer",
                             "multiply", "loop",     "carry",           "end_loop", "result",
                             "exchange", "barrier",  "cluster_barrier", "fault"};
  static_assert(names.size() == static_cast<std::size_t>(Code::fault) + 1);
  std::string text;
  int depth = 0;
  for (std::size_t id = 0; id < loops.instrs.size(); ++id) {
    const Instr& instr = loops.instrs[id];
    if (instr.code == Code::end_loop) --depth;
    text += fmt::format(
        "{:{}}%{} = {}x{} {}", "", 2 * depth, id, instr.type.lanes, info(instr.type.dtype).name,
        instr.code == Code::op ? info(instr.op).name : names[static_cast<std::size_t>(instr.code)]);
    if (instr.code == Code::constant) text += " " + to_string(Scalar{instr.type.dtype, instr.immediate});
    if (instr.code == Code::atomic) text += fmt::format(" {}", info(instr.op).name);
    if (instr.code == Code::argument) text += fmt::format(" {}", instr.immediate);
    if (instr.buffer >= 0) text += fmt::format(" buffer{} align{}", instr.buffer, instr.alignment);
    for (const InstrId operand : instr.operands) text += fmt::format(" %{}", operand);
    if (!instr.picks.empty()) text += fmt::format(" {}", instr.picks);
    text += '\n';
    if (instr.code == Code::loop) ++depth;
  }
  return text;
}

}  // namespace sinter::ir
