#include "test/guest/work.hpp"

#include "test/guest/process.hpp"

#include <sinter/sinter.hpp>

#include <cmath>
#include <limits>
#include <sstream>

namespace guest {
namespace {

namespace sn = sinter;
using sn::Tensor;

template <class Error, class Action>
bool throws(Action action) {
  try {
    action();
  } catch (const Error&) {
    return true;
  }
  return false;
}

void use_special_values() {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Tensor x = sn::tensor({0.0f, 1.0f});
  const std::vector<float> quotients = (x / 0.0).to_vector<float>();
  require(std::isnan(quotients[0]) && quotients[1] == infinity, "division by zero gives NaN and infinity");
  require(sn::max(x + 1e300).item<float>() == infinity, "a number too large for float32 is infinity");

  const Tensor nan = sn::full({2}, std::numeric_limits<double>::quiet_NaN());
  require(std::isnan(sn::max(sn::clip(nan, -infinity, infinity)).item<float>()), "NaN goes through max");
  require(std::isnan(sn::mean(sn::zeros({0})).item<float>()), "the mean of nothing is NaN");
  require(sn::max(sn::tensor({1e300})).item<float>() == infinity, "reading converts to infinity");

  std::ostringstream text;
  text << sn::tensor({1234.5f, infinity, quotients[0]});
  require(text.str() == "tensor([1234.5,    inf,    nan], dtype=float32)", text.str());
}

void explain_for(const std::string& target) {
  const Tensor y = sn::softmax(sn::ones({2000, 3000}) * 1234.5);
  const sn::Explanation explanation = sn::explain(y, {.target = target, .source = true, .assembly = true});
  require(!explanation.kernels.at(0).assembly.empty(), "explain gives assembly");
}

}  // namespace

void compute(int threads) {
  constexpr int rows = 512;
  constexpr int columns = 512;
  const sn::ContextScope scope(sn::Context({.threads = threads}));
  const std::vector<float> ones(rows * columns, 1);
  const Tensor shares = sn::softmax(sn::borrow(ones.data(), {rows, columns}));
  const Tensor total = sn::sum(sn::arange(rows * columns));
  sn::eval(shares, total);
  require(shares.data<float>()[rows * columns - 1] == 1.0f / columns, "softmax is right");
  require(total.item<std::int64_t>() == std::int64_t{rows * columns} * (rows * columns - 1) / 2,
          "the sum is right");
}

void compile_and_compute() {
  sn::clear_caches();
  compute();
}

void use_everything() {
  compile_and_compute();
  compute(8);
  use_special_values();

  const auto halve = sn::jit([](const Tensor& x, const Tensor& by) { return floor_divide(x, by); });
  require(halve(sn::tensor({7}), 2).item<int>() == 3, "a jit function is right");
  require(throws<sn::ValueError>([&] { halve(sn::tensor({7}), sn::tensor({0})); }), "a fault is thrown");
  require(throws<sn::ShapeError>([] { (void)(sn::ones({2}) + sn::ones({3})); }), "bad shapes are thrown");

  explain_for("");
  // Where there is no NVRTC, it is the failure that must leave no trace.
  throws<sn::DeviceError>([] { explain_for("sm_90"); });
}

}  // namespace guest
