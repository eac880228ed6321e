// Fits a mixture of Gaussians to a list of numbers, with an ordinary Eigen program and with the same one
// fused. usage: mixture [SAMPLES]
#include <Eigen/Core>
#include <sinter/eigen.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <random>
#include <vector>

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Row = Eigen::Array<double, 1, Eigen::Dynamic>;

constexpr int components = 8;
constexpr int steps = 10;

struct Mixture {
  ArrayXd weight = ArrayXd::Constant(components, 1.0 / components);
  ArrayXd mean = ArrayXd::LinSpaced(components, -1, 29);
  ArrayXd variance = ArrayXd::Constant(components, 4);

  ArrayXd log_peak() const { return weight.log() - 0.5 * (2 * std::numbers::pi * variance).log(); }
};

// `share` has a row for each component and a column for each sample.
void plain_step(const Row& x, Mixture& model, ArrayXXd& share) {
  const ArrayXd log_peak = model.log_peak(), slope = -0.5 / model.variance;
  const auto offset = x.replicate<components, 1>().colwise() - model.mean;
  ArrayXd total;

  share = (offset.square().colwise() * slope).colwise() + log_peak;
  share = (share.rowwise() - share.colwise().maxCoeff()).exp();
  share = share.rowwise() / share.colwise().sum();
  total = share.rowwise().sum();
  model.mean = (share.rowwise() * x).rowwise().sum() / total;
  model.variance = (share * offset.square()).rowwise().sum() / total;

  model.weight = total / x.size();
}

// The same six statements, with `batch(...)` around each left side.
void fused_step(const Row& x, Mixture& model, ArrayXXd& share) {
  const ArrayXd log_peak = model.log_peak(), slope = -0.5 / model.variance;
  const auto offset = x.replicate<components, 1>().colwise() - model.mean;
  ArrayXd total;

  sinter::EigenBatch batch;
  batch(share) = (offset.square().colwise() * slope).colwise() + log_peak;
  batch(share) = (share.rowwise() - share.colwise().maxCoeff()).exp();
  batch(share) = share.rowwise() / share.colwise().sum();
  batch(total) = share.rowwise().sum();
  batch(model.mean) = (share.rowwise() * x).rowwise().sum() / total;
  batch(model.variance) = (share * offset.square()).rowwise().sum() / total;
  batch.run();

  model.weight = total / x.size();
}

struct Fit {
  Mixture model;
  ArrayXXd share;
  // Of each step.
  std::vector<double> milliseconds;

  double median() const {
    std::vector<double> sorted = milliseconds;
    std::ranges::sort(sorted);
    return sorted[steps / 2];
  }
};

Fit fit(const Row& x, decltype(plain_step) step) {
  Fit result;
  for (int i = 0; i < steps; ++i) {
    const auto start = std::chrono::steady_clock::now();
    step(x, result.model, result.share);
    const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    result.milliseconds.push_back(taken.count());
  }
  return result;
}

int main(int argc, char** argv) {
  const long samples = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1'000'000;
  if (samples < 1000) {
    std::fputs("usage: mixture [SAMPLES, at least 1000]\n", stderr);
    return 2;
  }
  std::mt19937 engine(7);
  std::normal_distribution<double> noise;
  const Row x =
      Row::NullaryExpr(samples, [&](Eigen::Index i) { return 4.0 * (i % components) + noise(engine); });

  const Fit plain = fit(x, plain_step), fused = fit(x, fused_step);

  std::puts("weight    mean  variance");
  for (int k = 0; k < components; ++k)
    std::printf("%6.3f %7.3f %9.3f\n", fused.model.weight(k), fused.model.mean(k), fused.model.variance(k));
  const double difference = (plain.share - fused.share).abs().maxCoeff<Eigen::PropagateNaN>();
  std::printf("After %d steps on %ld samples, no share differs by more than %.1e.\n", steps, samples,
              difference);
  std::printf(
      "A step takes %.1f ms plain and %.1f ms fused: %.1f times as fast. The first, which compiles, took "
      "%.0f ms.\n",
      plain.median(), fused.median(), plain.median() / fused.median(), fused.milliseconds[0]);
  return difference < 1e-9 ? 0 : 1;
}
