#include "lib/export/recipe.hpp"

#include "jit/bytes.hpp"
#include "lib/primitives.hpp"

#include <algorithm>
#include <numeric>

namespace sinter::lib {
namespace {

enum class Source : std::uint8_t { input = 0, output = 1, number = 2, nothing = 3 };

class TapeWriter {
 public:
  void put(auto... values) { (tape.push_back(static_cast<std::int64_t>(values)), ...); }
  void put_list(const auto& items, auto each) {
    put(items.size());
    std::ranges::for_each(items, each);
  }
  void put_list(const auto& items) {
    put_list(items, [this](auto item) { put(item); });
  }

  // Each place's size goes with n more simply than their running total does.
  void put_temporaries(const runtime::Slots& slots) {
    std::vector<std::int64_t> starts = slots.temporary_offsets;
    starts.push_back(slots.temporary_bytes);
    std::ranges::sort(starts);
    starts.erase(std::ranges::unique(starts).begin(), starts.end());
    put(starts.size() - 1);
    for (std::size_t k = 1; k < starts.size(); ++k) put(starts[k] - starts[k - 1]);
    put_list(slots.temporary_offsets,
             [&](std::int64_t offset) { put(std::ranges::lower_bound(starts, offset) - starts.begin()); });
  }

  void put_result(const Returns::Result& result) {
    if (result.input >= 0 || result.output >= 0) {
      put(result.input >= 0 ? Source::input : Source::output, std::max(result.input, result.output),
          result.offset, result.is_weak);
      put_list(result.shape);
      put_list(result.strides);
    } else if (const std::optional<ir::Scalar> number =
                   impl_of("export_to", result.constant).owner().literal) {
      put(Source::number, number->dtype, number->bits);
      put_list(result.constant.shape());
    } else {
      put(Source::nothing, result.constant.dtype());
      put_list(result.constant.shape());
    }
  }

  std::vector<std::int64_t> tape;
};

class TapeReader {
 public:
  TapeReader(std::span<const std::int64_t> tape, std::string_view subject)
      : rest_(tape), checks_({}, subject) {}

  Recipe run() && {
    list(recipe_.strides, [&] { return dims(); });
    list(recipe_.constants, [&] { return below(ir::highest(DType::int32)); });
    const auto inputs = recipe_.slots.arguments =
        static_cast<int>(recipe_.strides.size() + recipe_.constants.size());
    list(recipe_.written, [&] { return below(inputs); });
    list(recipe_.slots.output_bytes, [&] { return size(); });
    temporaries();
    list(recipe_.returns.outputs, [&] { return output(); });
    require(std::ssize(recipe_.returns.outputs) ==
            std::ranges::count_if(recipe_.slots.output_bytes, [](std::int64_t bytes) { return bytes > 0; }));
    list(recipe_.returns.results, [&] { return result(); });
    list(recipe_.steps, [&] { return step(); });
    for (Recipe::Step& each : recipe_.steps) {
      each.kernel = size();
      list(each.literals, [&] { return next(); });
    }
    require(rest_.empty());
    return std::move(recipe_);
  }

 private:
  void require(bool holds) const { checks_.require(holds, "the plan for these sizes makes no sense"); }

  std::int64_t next() {
    require(!rest_.empty());
    return std::exchange(rest_, rest_.subspan(1)).front();
  }
  std::int64_t size() {
    const std::int64_t value = next();
    require(value >= 0);
    return value;
  }
  int below(std::size_t limit) {
    const std::int64_t value = size();
    require(std::cmp_less(value, limit));
    return static_cast<int>(value);
  }
  DType dtype() { return static_cast<DType>(below(ir::dtype_table.size())); }
  void list(auto& items, auto each) {
    for (int count = below(rest_.size()); count > 0; --count) items.push_back(each());
  }
  Dims dims() {
    Dims all;
    list(all, [&] { return next(); });
    require(all.size() <= max_rank);
    return all;
  }

  void temporaries() {
    std::vector<std::int64_t> starts;
    std::int64_t& total = recipe_.slots.temporary_bytes;
    list(starts, [&] {
      const std::int64_t start = total;
      require(!__builtin_add_overflow(start, size(), &total));
      return start;
    });
    list(recipe_.slots.temporary_offsets, [&] { return starts[below(starts.size())]; });
  }

  // Braces keep the order.
  Returns::Output output() {
    return {dtype(), below(2) != 0 ? std::optional(Device()) : std::nullopt, size()};
  }

  Returns::Result result() {
    const auto source = static_cast<Source>(below(4));
    if (source == Source::input || source == Source::output) {
      Returns::Result view;
      (source == Source::input ? view.input : view.output) =
          below(source == Source::input ? recipe_.slots.arguments : recipe_.returns.outputs.size());
      view.offset = size();
      view.is_weak = below(2) != 0;
      view.shape = dims();
      view.strides = dims();
      require(view.shape.size() == view.strides.size());
      return view;
    }
    const DType its_dtype = dtype();
    const ir::Scalar value{its_dtype, source == Source::number ? static_cast<std::uint64_t>(next()) : 0};
    const Shape shape = dims();
    check_shape("ExportedFunction", shape);
    require(source == Source::number || product(shape) == 0);
    if (source == Source::nothing) return {.constant = no_elements(its_dtype, {}, shape)};
    return {.constant = shape.empty() ? literal(value) : stretch("ExportedFunction", literal(value), shape)};
  }

  Recipe::Step step() {
    const runtime::Slots& slots = recipe_.slots;
    Recipe::Step made{below(ir::highest(DType::int32) + 1)};
    list(made.slots,
         [&] { return below(slots.arguments + slots.output_bytes.size() + slots.temporary_offsets.size()); });
    list(made.offsets, [&] { return size(); });
    list(made.numbers, [&] { return next(); });
    require(made.offsets.size() <= made.slots.size());
    return made;
  }

  std::span<const std::int64_t> rest_;
  runtime::ByteReader checks_;
  Recipe recipe_;
};

}  // namespace

std::vector<std::int64_t> to_tape(const Recipe& recipe) {
  TapeWriter out;
  out.put_list(recipe.strides, [&](const Strides& strides) { out.put_list(strides); });
  out.put_list(recipe.constants);
  out.put_list(recipe.written);
  out.put_list(recipe.slots.output_bytes);
  out.put_temporaries(recipe.slots);
  out.put_list(recipe.returns.outputs, [&](const Returns::Output& output) {
    out.put(output.dtype, output.device.has_value(), output.elements);
  });
  out.put_list(recipe.returns.results, [&](const Returns::Result& result) { out.put_result(result); });
  out.put_list(recipe.steps, [&](const Recipe::Step& step) {
    out.put(step.blocks);
    out.put_list(step.slots);
    out.put_list(step.offsets);
    out.put_list(step.numbers);
  });
  return std::move(out.tape);
}

Recipe from_tape(std::span<const std::int64_t> tape, std::string_view subject) {
  return TapeReader(tape, subject).run();
}

}  // namespace sinter::lib
