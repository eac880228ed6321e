// Compares sinter's answers with the reference evaluator's, and other assertions that tests share.
#pragma once

#include "test/support/catch.hpp"
#include "test/support/inputs.hpp"

namespace test {

enum class Mode : std::uint8_t { lazy, jit, unfused };
std::string to_string(Mode mode);

// Evaluates the outputs together on each place, and checks every shape, dtype and element. Where the GPU is
// absent it compiles their kernels instead.
void check(const Exprs& outputs, Mode mode = Mode::lazy);
// The same on one place, whose context is current.
void check_on(const Place& place, const Exprs& outputs, Mode mode);
// Its two halves.
Tensors run_on(const Place& place, const Exprs& outputs, Mode mode);
void check_results(const Exprs& outputs, const std::function<Tensors()>& results);
void compile_for_absent_gpu(const Tensors& outputs);

using Writer = std::function<Tensors(const Tensors&)>;
// On each device, runs `test` with `writer` as it is, and then twice with it traced: jit must not change what
// it means.
void with_and_without_jit(const Writer& writer, const std::function<void(const Writer&, const Place&)>& test);

// Checks that the outputs have the same bits on each run and for any number of threads.
void check_repeatable(const Place& place, const Exprs& outputs);

// Runs a random test for each of some seeds. SINTER_TEST_SEED overrides the first, and SINTER_TEST_GRAPHS
// their number.
void for_each_seed(std::int64_t first, std::int64_t count, const std::function<void(std::uint64_t)>& test);

Tensors build(const Exprs& outputs, sn::Device device);

// The elements, read without running a kernel.
std::vector<Real> values_of(const sn::Tensor& x);
using Values = std::vector<Real>;

sn::Tensor floats(const std::vector<float>& values, const Place& place);
sn::Tensor floats(const std::vector<float>& values, const sn::Shape& shape, const Place& place);

struct Cost {
  std::int64_t compiles;
  std::int64_t launches;
  std::int64_t plans;
};

Cost cost_of(const std::function<void()>& work);

#if CATCH_VERSION_MAJOR == 2
using Catch::MatcherBase;
#else
using Catch::Matchers::MatcherBase;
#endif

// Matches an error whose message has all of the words.
class Mentions : public MatcherBase<std::exception> {
 public:
  explicit Mentions(std::vector<std::string> words) : words_(std::move(words)) {}
  bool match(const std::exception& error) const override;
  std::string describe() const override;

 private:
  std::vector<std::string> words_;
};

}  // namespace test

#define CHECK_ERROR(expression, Type, ...) \
  CHECK_THROWS_MATCHES(expression, sn::Type, test::Mentions(std::vector<std::string>{__VA_ARGS__}))
