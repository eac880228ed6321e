#include "lib/program.hpp"

#include "ir/host_code.hpp"
#include "lib/context_impl.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

namespace sinter::lib {
namespace {

class PieceBuilder {
 public:
  PieceBuilder(const Program& program, Piece& piece, bool float_arguments)
      : statements_(program.statements), piece_(piece), float_arguments_(float_arguments) {}

  void run(int begin, int end) {
    std::vector<bool> overwritten(end - begin);
    for (int i = begin; i < end; ++i) {
      if (!statements_[i].is_computed()) continue;
      const ir::Node& node = statements_[i].expression->node;
      for (std::size_t k = 0; k < node.operands.size(); ++k)
        note_read(statements_[i].operands[k], node.region(k).reach());
      const auto overwrite = [&](int statement) {
        if (statement >= begin) overwritten[statement - begin] = true;
      };
      overwrite(spare_base(statements_[i], begin));
      for (const int operand : overwritten_operands(node)) overwrite(statements_[i].operands[operand]);
    }
    for (int i = begin; i < end; ++i) {
      const Statement& statement = statements_[i];
      if (!statement.is_computed()) continue;
      ir::Node node = with_operands(statement);
      if (node.call) piece_.calls.push_back(node.call);
      const int spare = spare_base(statement, begin);
      if (spare >= 0) node.operands[0].node = ids_.at(spare);
      ids_[i] = node.kind == ir::NodeKind::scatter
                    ? piece_.graph.add_scatter(std::move(node), statement.expression->elements(), spare >= 0)
                    : piece_.graph.add(std::move(node), overwritten[i - begin]);
      if (!statement.is_wanted && statement.last_use < end) continue;
      piece_.outputs.push_back(i);
      piece_.graph.outputs.push_back(ids_[i]);
    }
    piece_.graph.compute_results_in_place();
  }

 private:
  struct Input {
    ir::Range reach;
    ir::NodeId id = -1;
  };
  // Separate borrows of the same memory are one input. What has no memory yet goes by its expression.
  using InputKey = std::pair<const void*, DType>;

  // For a scatter, the statement whose array it may overwrite, as nothing else reads that; or -1.
  int spare_base(const Statement& scatter, int begin) const {
    int spare = -1;
    if (scatter.expression->node.kind != ir::NodeKind::scatter) return spare;
    for (int next = scatter.operands[0]; next >= begin;) {
      const Statement& base = statements_[next];
      const ir::Node& node = base.expression->node;
      // A write may lie in the host's memory.
      if (!base.is_computed() || base.uses > 1 || base.is_wanted || node.kind == ir::NodeKind::write) break;
      spare = std::exchange(next, base.operands[0]);
      const Expression& source = *statements_[next].expression;
      if (!node.is_plain_copy(source.node.dtype, source.elements())) break;
    }
    return spare;
  }

  InputKey key_of(int index) const {
    const Statement& statement = statements_[index];
    const void* const data = statement.memory.data;
    return {data != nullptr ? data : statement.expression.get(), statement.expression->node.dtype};
  }

  void note_read(int statement, ir::Range reach) {
    if (!statements_[statement].is_given) return;
    ir::Range& all = inputs_.try_emplace(key_of(statement), Input{reach}).first->second.reach;
    all = {std::min(all.lo, reach.lo) / input_grain * input_grain, std::max(all.hi, reach.hi)};
  }

  ir::Node with_operands(const Statement& statement) {
    ir::Node node = statement.expression->node;
    std::vector<std::pair<ir::Access*, ir::Scalar>> numbers;
    ir::NodeId companion = -1;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      ir::Access& access = node.operands[k];
      const int index = statement.operands[k];
      const Statement& operand = statements_[index];
      const ir::Node& source = operand.expression->node;
      if (source.kind == ir::NodeKind::constant) {
        numbers.emplace_back(&access, ir::Scalar{source.dtype, static_cast<std::uint64_t>(source.number)});
      } else if (operand.is_given && !operand.expression->device) {
        numbers.emplace_back(&access, read_scalar(operand.memory, source.dtype));
      } else if (operand.is_given) {
        read_input(access, index);
      } else {
        // Formulas and traced inputs are added where they are first read.
        access.node = operand.is_computed() ? ids_.at(index) : piece_.graph.add(source);
      }
      companion = std::max(companion, access.node);
    }
    for (const auto& [access, value] : numbers) access->node = add_number(value, node.op, companion);
    return node;
  }

  void read_input(ir::Access& access, int statement) {
    const Memory& memory = statements_[statement].memory;
    const DType dtype = statements_[statement].expression->node.dtype;
    Input& input = inputs_.at(key_of(statement));
    if (input.id < 0) {
      const std::byte* start =
          memory.data == nullptr ? nullptr : memory.data + input.reach.lo * ir::bytes_of(dtype);
      input.id = piece_.graph.add(
          {.kind = ir::NodeKind::input,
           .dtype = dtype,
           .alignment = alignment_of(runtime::word_of(start), input.reach.size() * ir::bytes_of(dtype)),
           .number = std::ssize(piece_.words),
           .extents = {input.reach.size()}});
      piece_.words.push_back(runtime::word_of(start));
    }
    piece_.inputs.push_back(memory);
    access.node = input.id;
    access.offset -= input.reach.lo;
  }

  // Two equal numbers share a word only where that makes two equal nodes. Otherwise the graph would change
  // whenever a changing number happened to equal another.
  ir::NodeId add_number(ir::Scalar value, ir::Op op, ir::NodeId companion) {
    if (!float_arguments_ || !ir::is_float(value.dtype))
      return piece_.graph.add({.kind = ir::NodeKind::constant,
                               .dtype = value.dtype,
                               .number = static_cast<std::int64_t>(value.bits)});
    const auto [entry, is_new] =
        number_words_.try_emplace({companion, op, value.dtype, value.bits}, std::ssize(piece_.words));
    if (is_new) piece_.words.push_back(value.bits);
    return piece_.graph.add({.kind = ir::NodeKind::scalar, .dtype = value.dtype, .number = entry->second});
  }

  const std::vector<Statement>& statements_;
  Piece& piece_;
  bool float_arguments_;
  std::unordered_map<int, ir::NodeId> ids_;
  std::map<InputKey, Input> inputs_;
  std::map<std::tuple<ir::NodeId, ir::Op, DType, std::uint64_t>, std::int64_t> number_words_;
};

}  // namespace

Program::Program(std::span<const Ref<Expression>> wanted, bool through_transfers) {
  std::vector<Statement> found;
  std::unordered_map<const Expression*, int> positions;
  const auto position_of = [&](const Ref<Expression>& expression) {
    const auto [entry, is_new] = positions.try_emplace(expression.get(), std::ssize(found));
    if (is_new) found.push_back({expression, {}, {}});
    return entry->second;
  };
  for (const Ref<Expression>& root : wanted) roots.push_back(position_of(root));
  for (std::size_t next = 0; next < found.size(); ++next) {
    auto [memory, operands] = found[next].expression->state();
    found[next].is_given =
        memory.data != nullptr || (!through_transfers && found[next].expression->is_transfer());
    found[next].memory = std::move(memory);
    if (found[next].is_given) continue;
    for (const Ref<Expression>& operand : operands) {
      const int position = position_of(operand);
      found[next].operands.push_back(position);
    }
    if (const std::shared_ptr<Siblings> siblings = found[next].expression->siblings) {
      for (const Ref<Expression>& sibling : siblings->alive()) {
        const int position = position_of(sibling);
        found[position].is_wanted = true;
      }
    }
  }

  std::vector<std::pair<std::uint64_t, int>> order;
  for (int i = 0; i < std::ssize(found); ++i) order.emplace_back(found[i].expression->sequence, i);
  std::ranges::sort(order);
  std::vector<int> moved_to(found.size());
  statements.reserve(found.size());
  for (const auto& [sequence, from] : order) {
    const int to = moved_to[from] = static_cast<int>(statements.size());
    for (int& operand : statements.emplace_back(std::move(found[from])).operands) {
      operand = moved_to[operand];
      statements[operand].last_use = to;
      ++statements[operand].uses;
    }
  }
  for (int& root : roots) {
    root = moved_to[root];
    statements[root].is_wanted = true;
  }
}

Piece::Piece(const Program& program, int begin, int end, bool float_arguments, int traced_words)
    : words(traced_words, 0) {
  PieceBuilder(program, *this, float_arguments).run(begin, end);
}

ir::Scalar read_scalar(const Memory& memory, DType dtype) {
  if (memory.data == nullptr) return {dtype};  // of an earlier piece that is only being explained
  if (memory.device == Device::cpu()) return ir::Scalar::load(dtype, memory.data);
  std::uint64_t bits = 0;
  copy_bytes(host_memory(&bits), memory, ir::bytes_of(dtype));
  return ir::Scalar::load(dtype, &bits);
}

}  // namespace sinter::lib
