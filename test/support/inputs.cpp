#include "test/support/inputs.hpp"

#include "test/support/guarded_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace test {

Expr strided_input(DType dtype, const std::vector<Real>& stored, const Ints& shape, const Ints& strides,
                   std::int64_t first) {
  const int width = format_of(dtype).bytes;
  std::vector<std::uint8_t> bytes(std::max<std::size_t>(stored.size(), 1) * width);
  auto* const memory = reinterpret_cast<std::byte*>(bytes.data());
  for (std::size_t i = 0; i < stored.size(); ++i) store(fit(stored[i], dtype), dtype, memory + i * width);

  Array array{shape, dtype, {}};
  for (const std::int64_t offset : offsets(shape, strides, first))
    array.elements.push_back(Range::exactly(load(memory + offset * width, dtype)));

  const auto build = [=, host = sn::tensor(bytes)](const Tensors&, sn::Device device) {
    const auto borrowed = [&](const std::uint8_t* start, std::shared_ptr<const void> owner) {
      return sn::borrow(static_cast<const void*>(start + first * width), dtype, shape, strides,
                        {.device = device, .owner = std::move(owner)});
    };
    if (const auto guarded =
            std::dynamic_pointer_cast<GuardedMemory>(sn::Context::current().options().allocator)) {
      const auto copy = guarded->copy_of({host.data<std::uint8_t>(), static_cast<std::size_t>(host.size())});
      return borrowed(copy.get(), copy);
    }
    const auto copy = std::make_shared<sn::Tensor>(host.to(device));
    return borrowed(copy->data<std::uint8_t>(), copy);
  };
  return {std::move(array),
          {fmt::format("input, strides {}, offset {}", sn::to_string(strides), first), {}, build, true}};
}

Expr input(DType dtype, const Ints& shape, const std::function<Real(std::int64_t)>& value, Layout layout) {
  Ints strides = dense_strides(shape);
  std::int64_t first = 0;
  switch (shape.empty() || size_of(shape) == 0 ? Layout::dense : layout) {
    case Layout::dense: break;
    case Layout::transposed:
      strides = dense_strides({shape.rbegin(), shape.rend()});
      std::ranges::reverse(strides);
      break;
    case Layout::strided: {
      Ints longer = shape;
      longer.back() = 2 * longer.back() + 3;
      strides = dense_strides(longer);
      strides.back() = 2;
      break;
    }
    case Layout::flipped:
      for (std::int64_t& stride : strides) stride = -stride;
      first = size_of(shape) - 1;
      break;
    case Layout::broadcast: strides.front() = 0; break;
    case Layout::unaligned: first = 1; break;
  }
  const Ints places = offsets(shape, strides, first);
  // The gaps hold a value that would show if it were read.
  std::vector<Real> stored(places.empty() ? 0 : std::ranges::max(places) + 1, is_float(dtype) ? nan : 111);
  for (std::int64_t i = 0; i < std::ssize(places); ++i) stored[places[i]] = value(i);
  return strided_input(dtype, stored, shape, strides, first);
}

Expr input(DType dtype, const Ints& shape, const std::vector<Real>& values) {
  return input(dtype, shape, [&](std::int64_t i) { return values[i % values.size()]; });
}

Expr input(DType dtype, const std::vector<Real>& values) {
  return input(dtype, {std::ssize(values)}, values);
}

std::vector<Real> special_values(DType dtype) {
  if (dtype == bool_) return {0, 1};
  const Format& format = format_of(dtype);
  const Real bits = 8 * format.bytes;
  const Real tiny = format.smallest_normal;
  const std::vector<Real> magnitudes = is_float(dtype) ? std::vector<Real>{0,
                                                                           tiny * format.epsilon,
                                                                           tiny,
                                                                           1e-4,
                                                                           0.3,
                                                                           0.5,
                                                                           1 - format.epsilon / 2,
                                                                           1,
                                                                           1.5,
                                                                           2,
                                                                           2.5,
                                                                           3,
                                                                           7.7,
                                                                           20.5,
                                                                           88.9,
                                                                           104,
                                                                           300,
                                                                           740,
                                                                           1 / format.epsilon - 0.5,
                                                                           60000,
                                                                           format.highest,
                                                                           inf}
                                                       : std::vector<Real>{0,
                                                                           1,
                                                                           2,
                                                                           3,
                                                                           7,
                                                                           10,
                                                                           100,
                                                                           bits - 1,
                                                                           bits,
                                                                           std::floor(format.highest / 3),
                                                                           format.highest - 1,
                                                                           format.highest};
  std::vector<Real> values{is_float(dtype) ? nan : format.lowest};
  for (const Real magnitude : magnitudes) {
    values.push_back(magnitude);
    values.push_back(fit(-magnitude, dtype));
  }
  return values;
}

std::vector<Real> conversion_edges() {
  std::vector<Real> values;
  for (const Real edge :
       {127.5L, 128.0L, 255.5L, 257.0L, 259.0L, 2049.0L, 2051.0L, 32768.0L, 65519.0L, 65520.0L, 0x1p-25L,
        0x3p-25L, 0x1p24L + 1, 0x1p31L - 0.5L, 0x1p31L, 3e9L, 0x1p32L + 512, 0x1p53L + 1, 0x1p63L - 1})
    values.insert(values.end(), {edge, -edge});
  return values;
}

std::int64_t Random::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
}

Expr Random::integers(DType dtype, const Ints& shape, std::int64_t low, std::int64_t high, Layout layout) {
  low = static_cast<std::int64_t>(std::max<Real>(low, format_of(dtype).lowest));
  high = static_cast<std::int64_t>(std::min<Real>(high, format_of(dtype).highest));
  return input(dtype, shape, [&](std::int64_t) { return between(low, high); }, layout);
}

Expr Random::reals(DType dtype, const Ints& shape, double low, double high, Layout layout) {
  return input(dtype, shape, [&](std::int64_t) { return low + (high - low) * 0x1p-64L * engine_(); }, layout);
}

}  // namespace test
