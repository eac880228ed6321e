#include "bench/sweep/cases.hpp"

#include <fmt/core.h>

#include <array>

namespace bench {
namespace {

using namespace sinter;  // NOLINT(google-build-using-namespace)
using Body = std::function<Tensors(const Tensors&)>;

// Powers of two, their odd neighbours, primes, and sizes that models use.
constexpr std::array<std::int64_t, 29> row_lengths{
    2,   3,   4,   5,    7,    10,   13,     16,     17,     31,     48,      64,      67,        100,    127,
    256, 331, 768, 1021, 4096, 4099, 12'288, 16'381, 50'257, 65'536, 131'071, 262'144, 1'048'573, 1 << 20};
constexpr std::array<std::int64_t, 12> column_counts{2,   3,    8,    13,     32,      67,
                                                     256, 1021, 4096, 16'381, 131'072, 1 << 20};
constexpr std::array<std::int64_t, 8> channel_counts{2, 3, 4, 5, 8, 13, 32, 64};
constexpr std::array both_floats{DType::float32, DType::bfloat16};

// The part of `x` that starts `shift` further along each of its last axes, and is `margin` shorter.
Tensor shifted(Tensor x, std::initializer_list<int> shift, int margin) {
  for (int axis = -static_cast<int>(shift.size()); const int start : shift) {
    x = slice(x, axis, start, x.shape(axis) - margin + start);
    ++axis;
  }
  return x;
}

Tensors seven_points(const Tensors& a) {
  const auto at = [&](int z, int y, int x) { return shifted(a[0], {z, y, x}, 2); };
  return {0.4 * at(1, 1, 1) +
          0.1 * (at(0, 1, 1) + at(2, 1, 1) + at(1, 0, 1) + at(1, 2, 1) + at(1, 1, 0) + at(1, 1, 2))};
}

Tensors nine_points(const Tensors& a) {
  Tensor total = shifted(a[0], {0, 0}, 2);
  for (int k = 1; k < 9; ++k) total = total + shifted(a[0], {k / 3, k % 3}, 2);
  return {total * (1.0 / 9)};
}

class Sweep {
 public:
  explicit Sweep(std::int64_t bytes) : bytes_(bytes) {}

  std::vector<SweepCase> run() && {
    for (const DType dtype : both_floats) {
      for (const std::int64_t length : row_lengths) rows(dtype, length);
      for (const std::int64_t count : column_counts) columns(dtype, count);
      for (const std::int64_t count : channel_counts) channels(dtype, count);
      strided(dtype);
      stencils(dtype);
    }
    for (const DType dtype :
         {DType::uint8, DType::int16, DType::int32, DType::int64, DType::float16, DType::float64})
      other_dtype(dtype);
    return std::move(cases_);
  }

 private:
  Input batch(DType dtype, const Shape& each) const { return bench::batch(bytes_, dtype, each); }

  void add(std::string_view name, std::int64_t x, std::vector<Input> inputs, Body body,
           double read_share = 1) {
    const std::string series = fmt::format("{}/{}", name, to_string(inputs[0].dtype));
    cases_.push_back({series, x, std::move(inputs), std::move(body), read_share});
  }

  void rows(DType dtype, std::int64_t length) {
    const Input x = batch(dtype, {length}), row{{length}, dtype};
    add("rows/sum", length, {x}, [](const Tensors& a) { return Tensors{sum(a[0], -1)}; });
    add("rows/softmax", length, {x}, [](const Tensors& a) { return Tensors{softmax(a[0])}; });
    add("rows/layer_norm", length, {x, row, row},
        [](const Tensors& a) { return Tensors{layer_norm(a[0], -1, {.weight = a[1], .bias = a[2]})}; });
    add("rows/bias", length, {x, row}, [](const Tensors& a) { return Tensors{relu(a[0] + a[1])}; });
    if (dtype != DType::float32) return;
    add("rows/argmax", length, {x}, [](const Tensors& a) { return Tensors{argmax(a[0], -1)}; });
    add("rows/cumsum", length, {x}, [](const Tensors& a) { return Tensors{cumsum(a[0], -1)}; });
  }

  void columns(DType dtype, std::int64_t count) {
    const Input x = batch(dtype, {count});
    add("outer/sum", count, {x}, [](const Tensors& a) { return Tensors{sum(a[0], 0)}; });
    add("outer/var", count, {x}, [](const Tensors& a) { return Tensors{var(a[0], 0)}; });
    add("transpose", count, {x},
        [](const Tensors& a) { return Tensors{ascontiguousarray(transpose(a[0]))}; });
    if (count > 16'381) return;
    const Input slabs = batch(dtype, {100, count});
    add("middle/sum", count, {slabs}, [](const Tensors& a) { return Tensors{sum(a[0], 1)}; });
    add("middle/softmax", count, {slabs}, [](const Tensors& a) { return Tensors{softmax(a[0], 1)}; });
    add("several/var", count, {batch(dtype, {64, count})},
        [](const Tensors& a) { return Tensors{var(a[0], {0, 2})}; });
  }

  void channels(DType dtype, std::int64_t count) {
    const Input first = batch(dtype, {count, 224, 224}), last = batch(dtype, {224, 224, count});
    const Input each{{count}, dtype};
    add("channels/to_last", count, {first},
        [](const Tensors& a) { return Tensors{ascontiguousarray(transpose(a[0], {0, 2, 3, 1}))}; });
    add("channels/to_first", count, {last, each},
        [](const Tensors& a) { return Tensors{ascontiguousarray(transpose(a[0] * a[1], {0, 3, 1, 2}))}; });
    add("channels/softmax_first", count, {first}, [](const Tensors& a) { return Tensors{softmax(a[0], 1)}; });
    add("channels/mean_last", count, {last}, [](const Tensors& a) { return Tensors{mean(a[0], {1, 2})}; });
    // NCHW code that is given a channels-last tensor.
    add("channels/affine_last", count, {last, each, each}, [](const Tensors& a) {
      return Tensors{transpose(a[0], {0, 3, 1, 2}) * expand_dims(a[1], {1, 2}) + expand_dims(a[2], {1, 2})};
    });
    add("channels/pool_last", count, {last}, [](const Tensors& a) {
      return Tensors{max(reshape(a[0], {-1, 112, 2, 112, 2, a[0].shape(3)}), {2, 4})};
    });
    add("channels/concat_last", count, {last, last},
        [](const Tensors& a) { return Tensors{concat({a[0], a[1] * 2}, -1)}; });
  }

  void strided(DType dtype) {
    const Input x = batch(dtype, {4096});
    for (const int step : {2, 3, 4}) {
      add("strided/step", step, {x},
          [step](const Tensors& a) { return Tensors{slice(a[0], 1, 0, {}, step) * 2}; });
      add("strided/step_sum", step, {x},
          [step](const Tensors& a) { return Tensors{sum(slice(a[0], 1, 0, {}, step), -1)}; });
    }
    for (const int start : {1, 2, 4}) {
      const auto rest = [start](const Tensor& whole) { return slice(whole, 1, start); };
      add("strided/offset", start, {x}, [rest](const Tensors& a) { return Tensors{rest(a[0]) * 2}; });
      add("strided/offset_softmax", start, {x},
          [rest](const Tensors& a) { return Tensors{softmax(rest(a[0]))}; });
    }
    for (const int length : {64, 1000}) {
      add(
          "strided/window", length, {batch(dtype, {2 * length})},
          [length](const Tensors& a) { return Tensors{softmax(slice(a[0], 1, 0, length))}; }, 0.5);
      add("strided/flip", length, {batch(dtype, {length})},
          [](const Tensors& a) { return Tensors{flip(a[0], -1) * 2}; });
    }
  }

  void stencils(DType dtype) {
    for (const std::int64_t side : {34, 64, 129, 256}) {
      add("stencil/3d", side, {batch(dtype, {side, side, side})}, seven_points);
      add("stencil/2d", 8 * side, {batch(dtype, {8 * side, 8 * side})}, nine_points);
    }
  }

  void other_dtype(DType dtype) {
    for (const std::int64_t length : {5, 100, 4096}) {
      const Input x = batch(dtype, {length});
      add("dtypes/add", length, {x, {{length}, dtype}},
          [](const Tensors& a) { return Tensors{a[0] + a[1]}; });
      add("dtypes/sum", length, {x}, [](const Tensors& a) { return Tensors{sum(a[0], -1)}; });
      add("dtypes/max_outer", length, {x}, [](const Tensors& a) { return Tensors{max(a[0], 0)}; });
      add("dtypes/transpose", length, {x},
          [](const Tensors& a) { return Tensors{ascontiguousarray(transpose(a[0]))}; });
    }
  }

  std::int64_t bytes_;
  std::vector<SweepCase> cases_;
};

}  // namespace

std::vector<SweepCase> sweep_cases(std::int64_t bytes) { return Sweep(bytes).run(); }

Input batch(std::int64_t bytes, DType dtype, Shape each) {
  std::int64_t size = itemsize(dtype);
  for (const std::int64_t extent : each) size *= extent;
  each.insert(each.begin(), (bytes + size - 1) / size);
  return {each, dtype};
}

}  // namespace bench
