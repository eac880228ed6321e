#include "test/support/check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <map>

namespace test {
namespace {

// The distinct expressions under some outputs, in the order in which they were made.
class Program {
 public:
  explicit Program(const Exprs& outputs) : outputs_(outputs) {
    for (const Expr& output : outputs) add(output);
    std::ranges::sort(steps_, {}, &Expr::serial);
    for (std::size_t i = 0; i < steps_.size(); ++i) numbers_[&steps_[i].recipe()] = i;
  }

  Tensors inputs(sn::Device device) const {
    Tensors tensors;
    for (const Expr& step : steps_)
      if (step.recipe().is_input) tensors.push_back(step.recipe().build({}, device));
    return tensors;
  }

  Tensors outputs(const Tensors& inputs, sn::Device device) const {
    Tensors built;
    const auto built_for = [&](const Exprs& exprs) {
      Tensors tensors;
      for (const Expr& x : exprs) tensors.push_back(built[number(x)]);
      return tensors;
    };
    auto next_input = inputs.begin();
    for (const Expr& step : steps_) {
      const Recipe& recipe = step.recipe();
      built.push_back(recipe.is_input ? *next_input++ : recipe.build(built_for(recipe.operands), device));
    }
    return built_for(outputs_);
  }

  std::string text() const {
    std::string text;
    for (const Expr& step : steps_)
      text += fmt::format("t{}: {}{} = {}{}\n", number(step), sn::to_string(step.dtype()),
                          sn::to_string(step.shape()), step.recipe().text, names(step.recipe().operands));
    return text + "outputs:" + names(outputs_);
  }

  std::string names(const Exprs& exprs) const {
    std::string text;
    for (const Expr& x : exprs) text += fmt::format(" t{}", number(x));
    return text;
  }

 private:
  std::size_t number(const Expr& x) const { return numbers_.at(&x.recipe()); }

  void add(const Expr& x) {
    if (!numbers_.try_emplace(&x.recipe()).second) return;
    for (const Expr& operand : x.recipe().operands) add(operand);
    steps_.push_back(x);
  }

  Exprs outputs_;
  Exprs steps_;
  std::map<const Recipe*, std::size_t> numbers_;
};

template <class T>
Values read_as(const sn::Tensor& x) {
  Values values;
  for (const T element : x.to_vector<T>())
    values.push_back(load(reinterpret_cast<const std::byte*>(&element), sn::dtype_of<T>));
  return values;
}

// The operands at one element, where the output is elementwise.
std::string operands_at(const Expr& output, std::size_t i) {
  std::string text;
  for (const Expr& x : output.recipe().operands)
    if (broadcast(x.shape(), output.shape()) == output.shape() && output.recipe().operands.size() <= 3)
      text += ", operand " + to_string(as_operand(x, x.dtype(), output.shape())[i]);
  return text;
}

// Empty if they agree.
std::string difference(const sn::Tensor& actual, const Expr& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != sn::Shape(expected.shape()))
    return fmt::format("it is {}{}", sn::to_string(actual.dtype()), sn::to_string(actual.shape()));
  const Values values = values_of(actual);
  const auto allowed = [&](std::size_t i) { return fit(expected.array().elements.at(i), expected.dtype()); };
  if (values.size() != expected.array().elements.size())
    return fmt::format("it has {} elements", values.size());
  std::vector<std::size_t> wrong;
  for (std::size_t i = 0; i < values.size(); ++i)
    if (!allowed(i).contains(values[i])) wrong.push_back(i);
  if (wrong.empty()) return {};
  return fmt::format("{} of {} elements are wrong; element {} is {}, not {}{}", wrong.size(), values.size(),
                     wrong[0], to_string(values[wrong[0]]), to_string(allowed(wrong[0])),
                     operands_at(expected, wrong[0]));
}

Tensors evaluate(const Program& program, const Place& place, Mode mode) {
  const auto body = [&](const Tensors& inputs) { return program.outputs(inputs, place.device); };
  const Tensors inputs = program.inputs(place.device);
  if (mode == Mode::jit) {
    const auto function = sn::jit(body);
    // The second call takes the warm path. The first has inputs of its own, since it may write to them.
    function(program.inputs(place.device));
    return function(inputs);
  }
  sn::Options options = place.options;
  options.fuse = mode != Mode::unfused;
  const sn::Context context(options);
  const sn::ContextScope scope(context);
  Tensors outputs = body(inputs);
  sn::eval(outputs);
  context.synchronize();
  return outputs;
}

// Runs `work`, which lists what it finds wrong, and fails with the program's text if that is anything.
void expect_nothing_wrong(const Program& program, const std::function<std::string()>& work) {
  std::string wrong;
  try {
    wrong = work();
  } catch (const sn::Error& error) {
    wrong = fmt::format("threw: {}\n", error.what());
  }
  if (wrong.empty()) {
    SUCCEED();
  } else {
    FAIL_CHECK(wrong << "in the program\n" << program.text());
  }
}

void compile_for_gpu(const Tensors& outputs) {
  for (const sn::KernelReport& kernel : sn::explain(outputs, {.target = "sm_90", .assembly = true}).kernels)
    CHECK((kernel.assembly.find(".entry") != std::string::npos) != kernel.schedule.ends_with("library"));
}

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoll(text) : otherwise;
}

}  // namespace

void check(const Exprs& outputs, Mode mode) {
  on_each_place([&](const Place& place) { check_on(place, outputs, mode); });
  if (mode != Mode::lazy || !compiles_for_absent_gpu()) return;
  INFO("compiling for sm_90");
  expect_nothing_wrong(Program(outputs), [&] {
    compile_for_gpu(build(outputs, sn::Device::cpu()));
    return "";
  });
}

void check_on(const Place& place, const Exprs& outputs, Mode mode) {
  INFO(to_string(mode));
  check_results(outputs, [&] { return run_on(place, outputs, mode); });
}

std::string to_string(Mode mode) {
  return std::array{"lazily", "through jit", "unfused"}[static_cast<std::size_t>(mode)];
}

Tensors run_on(const Place& place, const Exprs& outputs, Mode mode) {
  return evaluate(Program(outputs), place, mode);
}

void check_results(const Exprs& outputs, const std::function<Tensors()>& results) {
  const Program program(outputs);
  expect_nothing_wrong(program, [&] {
    const Tensors actual = results();
    std::string wrong;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      if (const std::string text = difference(actual.at(i), outputs[i]); !text.empty())
        wrong +=
            fmt::format("output{} ({}): {}\n", program.names({outputs[i]}), outputs[i].recipe().text, text);
    return wrong;
  });
}

void compile_for_absent_gpu(const Tensors& outputs) {
  if (compiles_for_absent_gpu()) compile_for_gpu(outputs);
}

void with_and_without_jit(const Writer& writer,
                          const std::function<void(const Writer&, const Place&)>& test) {
  on_each_device([&](const Place& place) {
    test(writer, place);
    INFO("through jit");
    const auto traced = sn::jit(writer);
    test(traced, place);
    test(traced, place);
  });
}

void check_repeatable(const Place& place, const Exprs& outputs) {
  const Program program(outputs);
  const Tensors inputs = program.inputs(place.device);
  const auto results = [&](int threads) {
    const sn::ContextScope scope(sn::Context({.cpu_isa = place.options.cpu_isa, .threads = threads}));
    std::vector<std::vector<double>> values;
    for (const sn::Tensor& output : program.outputs(inputs, place.device))
      values.push_back(output.to_vector<double>());
    return values;
  };
  const auto alone = results(1);
  for (const int threads : {2, 3, 7, 0}) {
    CAPTURE(threads);
    CHECK((results(threads) == alone));
  }
}

void for_each_seed(std::int64_t first, std::int64_t count, const std::function<void(std::uint64_t)>& test) {
  first = setting("SINTER_TEST_SEED", first);
  for (std::int64_t seed = first; seed < first + setting("SINTER_TEST_GRAPHS", count); ++seed) {
    INFO("SINTER_TEST_SEED=" << seed << " SINTER_TEST_GRAPHS=1");
    test(seed);
  }
}

Tensors build(const Exprs& outputs, sn::Device device) {
  const Program program(outputs);
  return program.outputs(program.inputs(device), device);
}

Values values_of(const sn::Tensor& x) {
  switch (x.dtype()) {
    case bool_: return read_as<bool>(x);
    case int8: return read_as<std::int8_t>(x);
    case uint8: return read_as<std::uint8_t>(x);
    case int16: return read_as<std::int16_t>(x);
    case uint16: return read_as<std::uint16_t>(x);
    case int32: return read_as<std::int32_t>(x);
    case uint32: return read_as<std::uint32_t>(x);
    case int64: return read_as<std::int64_t>(x);
    case float16: return read_as<sn::Float16>(x);
    case bfloat16: return read_as<sn::BFloat16>(x);
    case float32: return read_as<float>(x);
    case sn::DType::float8_e4m3fn:
    case sn::DType::float8_e5m2:
    case float64: break;
  }
  return read_as<double>(x);
}

sn::Tensor floats(const std::vector<float>& values, const Place& place) {
  return floats(values, {values.size()}, place);
}

sn::Tensor floats(const std::vector<float>& values, const sn::Shape& shape, const Place& place) {
  sn::Tensor x = sn::tensor(values, shape).to(place.device);
  sn::eval(x);
  return x;
}

Cost cost_of(const std::function<void()>& work) {
  const sn::Stats before = sn::stats();
  work();
  const sn::Stats after = sn::stats();
  return {after.compiles - before.compiles, after.launches - before.launches, after.plans - before.plans};
}

bool Mentions::match(const std::exception& error) const {
  const std::string_view message = error.what();
  return std::ranges::all_of(
      words_, [&](const std::string& word) { return message.find(word) != std::string::npos; });
}

std::string Mentions::describe() const { return fmt::format("mentions {}", words_); }

}  // namespace test
