#include "ir/schedule_text.hpp"

#include "ir/kernel.hpp"
#include "ir/loop_order.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <limits>
#include <set>
#include <variant>

namespace sinter::ir {
namespace {

// A flag is written as its name, and a number as its name and value. Neither is printed while it has its
// default value.
template <class Owner>
struct Field {
  std::string_view name;
  std::variant<bool Owner::*, int Owner::*, std::int64_t Owner::*> member;
  std::int64_t most = std::numeric_limits<int>::max();
};

// Small enough for their product to fit.
constexpr std::int64_t max_factor = 4096;
constexpr std::int64_t max_count = std::numeric_limits<std::int64_t>::max();

constexpr auto dimension_fields = std::to_array<Field<Dimension>>({
    {"serial", &Dimension::serial, max_count},
    {"cluster", &Dimension::cluster, max_factor},
    {"unroll", &Dimension::unroll, max_factor},
    {"threads", &Dimension::threads, max_factor},
    {"packed", &Dimension::width, max_factor},
    {"panel", &Dimension::panel, max_factor},
    {"any extent", &Dimension::may_change},
});

constexpr auto schedule_fields = std::to_array<Field<Schedule>>({
    {"keep rows", &Schedule::keep_rows},
    {"columns inside", &Schedule::columns_inside},
    {"columns outside", &Schedule::columns_outside},
    {"staged", &Schedule::staged},
    {"stages", &Schedule::stages, 16},
    {"multipliers", &Schedule::multipliers, 1024},
    {"library", &Schedule::library},
    {"owners", &Schedule::owners, 1024},
    {"streaming", &Schedule::streaming},
    {"streaming loads", &Schedule::streaming_loads},
});

// These follow from the target, so the text leaves them out.
constexpr std::array target_fields{&Schedule::narrow_indices, &Schedule::track_alignment, &Schedule::atomic};

// In the order of Tail.
constexpr std::array<std::string_view, 3> tail_names{"masked", "peeled", "scalar"};

template <class Owner>
std::int64_t value_of(const Field<Owner>& field, const Owner& owner) {
  return std::visit([&](auto member) -> std::int64_t { return owner.*member; }, field.member);
}

template <class Owner>
bool is_flag(const Field<Owner>& field) {
  return field.member.index() == 0;
}

template <class Owner>
void print(const Field<Owner>& field, const Owner& owner, std::string_view separator, std::string& text) {
  const std::int64_t value = value_of(field, owner);
  if (value == value_of(field, Owner{})) return;
  text.append(separator).append(field.name);
  if (!is_flag(field)) text += fmt::format(" {}", value);
}

std::string describe(const Schedule& schedule, bool reduced, const Dimension& dimension,
                     const Kernel& kernel) {
  std::string text = reduced ? "reduce" : "parallel", factors;
  for (const int axis : dimension.axes)
    text += fmt::format(" {}={}", axis_name(axis), kernel.axes[axis].extent);
  if (dimension.grid() > 1) factors = fmt::format(" grid {}", dimension.grid());
  const bool has_lanes = reduced == schedule.lanes_reduce &&
                         &dimension == &(reduced ? schedule.reduced : schedule.parallel).back();
  for (const auto& field : dimension_fields) {
    if (!has_lanes || field.name != "packed") {
      print(field, dimension, " ", factors);
    } else if (dimension.width > 1 || (!reduced && !schedule.reduced.empty())) {
      factors += fmt::format(" lanes {}", dimension.width);
    }
  }
  return factors.empty() ? text : text + ':' + factors;
}

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw ValueError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// What is left of a text. Each punctuation mark is a word.
class Words {
 public:
  explicit Words(std::string_view text) : rest_(text) {}

  // Empty at the end.
  std::string_view next() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const std::string_view word =
        rest_.substr(0, std::max<std::size_t>(rest_.find_first_of(" \t\r\n;:="), 1));
    rest_.remove_prefix(word.size());
    return word;
  }
  std::string_view peek() const { return Words(*this).next(); }

  bool accept(std::string_view phrase) {
    Words after = *this;
    for (Words wanted(phrase); !wanted.peek().empty();)
      if (after.next() != wanted.next()) return false;
    *this = after;
    return true;
  }

  std::int64_t number(std::string_view name, std::int64_t least, std::int64_t most) {
    const std::string_view word = next();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc{} || end != word.end() || value < least || value > most)
      refuse("{} must be a whole number from {} {}, but it is \"{}\"", name, least,
             most == max_count ? "up" : fmt::format("to {}", most), word);
    return value;
  }

 private:
  std::string_view rest_;
};

class Parser {
 public:
  Parser(std::string_view text, const Kernel& kernel, const Schedule& usual) : words_(text), kernel_(kernel) {
    for (const auto member : target_fields) schedule_.*member = usual.*member;
  }

  Schedule run() && {
    while (!words_.peek().empty()) clause();
    const bool has_no_rows = schedule_.atomic && reduced_.empty();
    std::vector<int> axes = kernel_.list(Role::parallel);
    if (has_no_rows) {
      std::ranges::copy(kernel_.list(Role::reduced), std::inserter(axes, axes.begin()));
      axes = in_memory_order(traffic_of(kernel_), axes);
    }
    schedule_.parallel = complete(parallel_, std::move(axes), false);
    if (!has_no_rows) schedule_.reduced = complete(reduced_, kernel_.list(Role::reduced), true);
    place_lanes();
    return std::move(schedule_);
  }

 private:
  using Names = std::set<std::string_view>;
  struct Clause {
    Dimension dimension;
    Names given;
    std::int64_t grid = 0;
  };

  void clause() {
    if (words_.accept(";") || (kernel_.axes.empty() && words_.accept("one point"))) return;
    if (words_.accept("parallel")) return dimension(parallel_.emplace_back());
    if (words_.accept("reduce")) return dimension(reduced_.emplace_back());
    if (accept("tail", given_)) return tail();
    if (accept("prefetch", given_)) return prefetch();
    if (accept("realigned", given_)) return realigned();
    if (field(schedule_fields, schedule_, given_)) return;
    refuse(
        "\"{}\" is out of place or unknown; a clause starts with one of parallel, reduce, tail, prefetch, "
        "realigned, {}; and a dimension has its axes and then any of grid, lanes, {}",
        words_.peek(), names(schedule_fields), names(dimension_fields));
  }

  void dimension(Clause& clause) {
    while (const std::optional<int> axis = accept_axis()) {
      clause.dimension.axes.push_back(*axis);
      named_.insert(*axis);
      if (!words_.accept("=")) continue;
      if (const std::int64_t extent = words_.number("an extent", 1, max_count);
          extent != kernel_.axes[*axis].extent)
        refuse("axis {} has extent {}, not {}", axis_name(*axis), kernel_.axes[*axis].extent, extent);
    }
    words_.accept(":");
    while (true) {
      if (accept("grid", clause.given)) {
        clause.grid = words_.number("grid", 1, max_count);
      } else if (accept("lanes", clause.given)) {
        clause.dimension.width = static_cast<int>(words_.number("lanes", 1, max_factor));
      } else if (!field(dimension_fields, clause.dimension, clause.given)) {
        return;
      }
    }
  }

  void tail() {
    const std::string_view word = words_.next();
    const auto* found = std::ranges::find(tail_names, word);
    if (found == tail_names.end())
      refuse("tail must be one of {}, but it is \"{}\"", fmt::join(tail_names, ", "), word);
    schedule_.tail = static_cast<Tail>(found - tail_names.begin());
  }

  void prefetch() {
    schedule_.prefetch_distance = words_.number("prefetch", 0, 1 << 20);
    const std::optional<int> axis =
        words_.accept("along") ? accept_axis() : std::optional(static_cast<int>(kernel_.axes.size()) - 1);
    if (!axis || *axis < 0) refuse("prefetch must go along an axis");
    schedule_.prefetch_axis = *axis;
  }

  void realigned() {
    schedule_.row_start = row_start_of(kernel_);
    if (!schedule_.row_start)
      refuse("realigned needs at most one reduced axis, and an access with stride 1 along the last axis");
  }

  std::optional<int> accept_axis() {
    for (int axis = 0; axis < std::ssize(kernel_.axes); ++axis)
      if (words_.accept(axis_name(axis))) return axis;
    if (const std::string_view word = words_.peek(); word.size() == 1 && word >= "a" && word <= "z")
      refuse("the kernel has no axis {}", word);
    return std::nullopt;
  }

  bool accept(std::string_view name, Names& given) {
    if (!words_.accept(name)) return false;
    if (!given.insert(name).second) refuse("{} is given twice", name);
    return true;
  }

  template <class Owner, std::size_t count>
  bool field(std::array<Field<Owner>, count> fields, Owner& owner, Names& given) {
    // One name may start another.
    std::ranges::sort(fields, std::greater{}, &Field<Owner>::name);
    for (const Field<Owner>& field : fields) {
      if (!accept(field.name, given)) continue;
      const std::int64_t least = std::min<std::int64_t>(value_of(field, Owner{}), 1);
      const std::int64_t value = is_flag(field) ? 1 : words_.number(field.name, least, field.most);
      std::visit([&]<class Type>(Type Owner::* member) { owner.*member = static_cast<Type>(value); },
                 field.member);
      return true;
    }
    return false;
  }

  static std::string names(const auto& fields) {
    std::vector<std::string_view> all;
    for (const auto& field : fields) all.push_back(field.name);
    return fmt::to_string(fmt::join(all, ", "));
  }

  // Axes that nobody names go to the clause that names none, or else to an outermost one of their own.
  std::vector<Dimension> complete(std::vector<Clause>& clauses, std::vector<int> rest, bool reduced) const {
    std::erase_if(rest, [&](int axis) { return named_.contains(axis); });
    const auto names_none = [](const Clause& clause) { return clause.dimension.axes.empty(); };
    if (!rest.empty() && std::ranges::none_of(clauses, names_none)) clauses.emplace(clauses.begin());

    std::vector<Dimension> dimensions;
    for (auto& [dimension, given, grid] : clauses) {
      if (dimension.axes.empty()) dimension.axes = std::exchange(rest, {});
      if (dimension.axes.empty()) refuse("no axis is left for \"{}\"", reduced ? "reduce" : "parallel");
      if (std::set(dimension.axes.begin(), dimension.axes.end()).size() < dimension.axes.size())
        refuse("a dimension names an axis twice");
      dimension.extent = dimension_of(kernel_, dimension.axes).extent;
      const std::int64_t turns = ceil_div(dimension.extent, dimension.step());
      if (!given.contains("serial")) {
        dimension.serial = grid > 0 ? ceil_div(turns, grid) : reduced ? turns : 1;
      } else if (grid > 0 && grid != ceil_div(turns, dimension.serial)) {
        refuse("the other factors make the grid {}, not {}; leave out grid or serial",
               ceil_div(turns, dimension.serial), grid);
      }
      dimensions.push_back(dimension);
    }
    return dimensions;
  }

  void place_lanes() {
    const auto says_lanes = [](const Clause& clause) { return clause.given.contains("lanes"); };
    schedule_.lanes_reduce =
        !reduced_.empty() && !schedule_.library && std::ranges::none_of(parallel_, says_lanes);
    const std::vector<Clause>& side = schedule_.lanes_reduce ? reduced_ : parallel_;
    for (const auto* clauses : {&parallel_, &reduced_}) {
      for (const Clause& clause : *clauses) {
        if (&clause != &side.back() && says_lanes(clause))
          refuse("only one dimension has lanes: the last parallel one, or the last reduced one");
        if (&clause == &side.back() && clause.given.contains("packed"))
          refuse("the last {} dimension has the lanes here, so it cannot be packed",
                 schedule_.lanes_reduce ? "reduced" : "parallel");
      }
    }
  }

  Words words_;
  const Kernel& kernel_;
  Schedule schedule_;
  Names given_;
  std::set<int> named_;
  std::vector<Clause> parallel_;
  std::vector<Clause> reduced_;
};

}  // namespace

std::string axis_name(int axis) {
  constexpr int letters = 26;
  const std::string letter(1, static_cast<char>('a' + axis % letters));
  return axis < letters ? letter : letter + std::to_string(axis / letters);
}

std::string to_string(const Schedule& schedule, const Kernel& kernel) {
  std::vector<std::string> dimensions;
  for (const bool reduced : {false, true})
    for (const Dimension& dimension : reduced ? schedule.reduced : schedule.parallel)
      dimensions.push_back(describe(schedule, reduced, dimension, kernel));
  std::string text = dimensions.empty() ? "one point" : fmt::to_string(fmt::join(dimensions, "; "));
  if (schedule.tail != Tail::masked)
    text += fmt::format("; tail {}", tail_names[static_cast<std::size_t>(schedule.tail)]);
  if (schedule.row_start) text += "; realigned";
  for (const auto& field : schedule_fields) print(field, schedule, "; ", text);
  if (schedule.prefetch_distance != 0)
    text +=
        fmt::format("; prefetch {} along {}", schedule.prefetch_distance, axis_name(schedule.prefetch_axis));
  return text;
}

Schedule parse_schedule(std::string_view text, const Kernel& kernel, const Schedule& usual) {
  return Parser(text, kernel, usual).run();
}

}  // namespace sinter::ir
