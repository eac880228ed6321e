#include "test/support/products.hpp"

#include <cmath>

namespace test {
namespace {

using sn::Tensor;

// For operands with two axes or more. `sizes` bounds each sum's rounding errors.
struct Reference {
  Reference(const Tensor& a, const Tensor& b, const sn::Shape& shape) {
    const std::int64_t m = a.shape(-2), k = a.shape(-1), n = b.shape(-1);
    const auto all_of = [&](const Tensor& x) {
      sn::Shape full = shape;
      std::copy(x.shape().end() - 2, x.shape().end(), full.end() - 2);
      return doubles(sn::broadcast_to(x, full));
    };
    const std::vector<double> left = all_of(a), right = all_of(b);
    std::int64_t matrices = 1;
    for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) matrices *= shape[axis];
    sums.resize(matrices * m * n);
    sizes.resize(sums.size());
    for (std::int64_t row = 0; row < matrices * m; ++row)
      for (std::int64_t step = 0; step < k; ++step)
        add_row(row * n, left[row * k + step], right.data() + (row / m * k + step) * n, n);
  }

  [[gnu::optimize("O2")]] void add_row(std::int64_t first, double factor, const double* row, std::int64_t n) {
    double *sum = sums.data() + first, *size = sizes.data() + first;
    for (std::int64_t column = 0; column < n; ++column) {
      sum[column] += factor * row[column];
      size[column] += __builtin_fabs(factor * row[column]);
    }
  }

  std::vector<double> sums, sizes;
};

double last_place(DType dtype) {
  return dtype == float64 ? 0x1p-52 : dtype == float32 ? 0x1p-23 : dtype == float16 ? 0x1p-10 : 0x1p-7;
}

std::int64_t random_extent(Random& random, std::int64_t most) {
  const std::int64_t round = random.pick(Ints{8, 16, 24, 32, 48, 64, 96, 128, 256, 384, 512});
  const std::int64_t extent = random.one_in(5)   ? random.between(1, 8)
                              : random.one_in(2) ? round + random.between(-1, 1)
                                                 : random.between(1, most);
  return extent <= most ? extent : random.between(1, most);
}

Layout random_layout(Random& random) { return random.one_in(2) ? Layout::dense : random.pick(all_layouts); }

// None has a slope above 2, in the sum or in the other operand.
struct Step {
  Tensor (*tensor)(const Tensor&, const Tensor&);
  double (*number)(double, double);
};

const std::array<Step, 5> steps{{
    {[](const Tensor& x, const Tensor& y) { return x + y; }, [](double x, double y) { return x + y; }},
    {[](const Tensor& x, const Tensor& y) { return x * y; }, [](double x, double y) { return x * y; }},
    {[](const Tensor& x, const Tensor& y) { return sn::maximum(x, y); },
     [](double x, double y) { return std::max(x, y); }},
    {[](const Tensor& x, const Tensor& y) { return sn::tanh(x) - y; },
     [](double x, double y) { return std::tanh(x) - y; }},
    {[](const Tensor& x, const Tensor& y) { return sn::where(y > 0, sn::gelu(x), y); },
     [](double x, double y) { return y > 0 ? x * std::erfc(-x / std::sqrt(2)) / 2 : y; }},
}};

}  // namespace

Tensor on(const Place& place, const Expr& input) { return build({input}, place.device)[0]; }

std::vector<double> doubles(const Tensor& x) {
  const Values values = values_of(x);
  return {values.begin(), values.end()};
}

void check_exact(const Tensor& a, const Tensor& b, const sn::MatmulOptions& options) {
  const Tensor product = sn::matmul(a, b, options);
  INFO(sn::explain(product));
  CHECK((doubles(product) == Reference(a, b, product.shape()).sums));
}

Tensor random_matrices(Random& random, const Place& place, DType dtype, Ints shape, bool whole) {
  const bool swapped = random.one_in(2);
  if (swapped) std::swap(shape.back(), shape.end()[-2]);
  const Layout layout = random_layout(random);
  const Tensor stored = on(place, whole ? random.integers(dtype, shape, -3, 3, layout)
                                        : random.reals(dtype, shape, -1, 1, layout));
  return swapped ? sn::matrix_transpose(stored) : stored;
}

Operands random_operands(Random& random, const Place& place, DType dtype, std::int64_t most_side) {
  Ints left, right;
  for (std::int64_t axes = random.pick(Ints{0, 0, 1, 2}); axes > 0; --axes) {
    const std::int64_t extent = random.between(1, 3);
    for (Ints* shape : {&left, &right})
      if (!shape->empty() || !random.one_in(3)) shape->push_back(random.one_in(4) ? 1 : extent);
  }
  // One of the three may be long enough for several tiles or blocks.
  std::array<std::int64_t, 3> most{most_side, most_side, most_side};
  most[random.between(0, 2)] = left.size() + right.size() > 1 ? 400 : 1100;
  const std::int64_t m = random_extent(random, most[0]), n = random_extent(random, most[1]),
                     k = random_extent(random, most[2]);
  left.insert(left.end(), {m, k});
  right.insert(right.end(), {k, n});
  Tensor a = random_matrices(random, place, dtype, left, false);
  return {std::move(a), random_matrices(random, place, dtype, right, false)};
}

std::vector<double> product_of(const Tensor& a, const Tensor& b) {
  return Reference(a, b, sn::matmul(a, b).shape()).sums;
}

std::size_t kernels_but_detours(const sn::Explanation& plan) {
  return std::ranges::count_if(plan.kernels, [](const sn::KernelReport& kernel) {
    return kernel.operators[0] != "copy" && kernel.operators[0] != "epilogue" &&
           kernel.operators[0] != "combine";
  });
}

void check_with_random_epilogue(Random& random, const Place& place, const Operands& operands) {
  const auto& [a, b] = operands;
  const DType dtype = a.dtype();
  Tensor result = sn::matmul(a, b);
  const sn::Shape shape = result.shape();
  auto [wanted, sizes] = Reference(a, b, shape);

  const std::int64_t count = random.between(0, 3);
  for (std::int64_t k = 0; k < count; ++k) {
    // Full, a row, a column, or a single value.
    Ints own(shape.begin(), shape.end());
    for (std::int64_t& extent : own) extent = random.one_in(3) ? 1 : extent;
    const Tensor other = on(place, random.reals(dtype, own, -1, 1, random_layout(random)));
    const Step step = random.pick(steps);
    result = step.tensor(result, other);
    std::ranges::transform(wanted, doubles(sn::broadcast_to(other, shape)), wanted.begin(), step.number);
  }
  if (random.one_in(4)) result = sn::astype(result, random.one_in(2) ? bfloat16 : float64);
  const sn::Explanation plan = sn::explain(result);
  INFO(a.shape() << " by " << b.shape() << " of " << dtype << '\n' << plan);
  CHECK((place.is_gpu() ? kernels_but_detours(plan) : plan.kernels.size()) == 1);
  if (&place == &places().front() && random.one_in(4)) compile_for_absent_gpu({result});

  const std::vector<double> got = doubles(result);
  const double summing = 8 * last_place(dtype == float64 ? float64 : float32) * std::pow(2, count);
  const double storing = std::max(last_place(dtype), last_place(result.dtype()));
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < got.size(); ++i)
    wrong += !(std::abs(got[i] - wanted[i]) <= summing * (sizes[i] + 1) + storing * std::abs(wanted[i]));
  CHECK(wrong == 0);
}

}  // namespace test
