#include "test/support/programs.hpp"

#include "test/support/inputs.hpp"

#include <algorithm>
#include <numeric>

namespace test {
namespace {

constexpr std::int64_t most_elements = 30'000;
constexpr std::int64_t most_terms = 150'000;

// The share of elements for which the reference allows only a narrow range.
double pinned_share(const Expr& x) {
  const std::vector<Range>& elements = x.array().elements;
  const auto pinned = [](const Range& range) {
    return range.is_exact() ||
           (!range.is_anything() && range.high - range.low <= 0.05 * std::max<Real>(1, std::abs(range.low)));
  };
  return elements.empty()
             ? 1
             : static_cast<double>(std::ranges::count_if(elements, pinned)) / std::ssize(elements);
}

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  Exprs program() {
    values_ = {fresh(starting_shape())};
    grow(random_.between(3, 15));
    return some_values();
  }

  Exprs program_with_writes() {
    const Ints shape = starting_shape();
    values_ = {fresh(shape)};
    for (std::int64_t count = random_.between(1, 3); count > 0; --count)
      memories_.push_back(random_.one_in(4) ? fresh(shape) * 2 : writable(fresh(shape)));
    for (std::int64_t count = random_.between(2, 6); count > 0; --count) {
      if (random_.one_in(2)) {
        keep(computed_from(part_of(random_.pick(memories_))));
        grow(random_.between(0, 2));
      }
      Expr& memory = memories_[random_.between(0, std::ssize(memories_) - 1)];
      if (const Expr next = written(memory); pinned_share(next) >= 0.9) memory = next;
    }
    Exprs outputs = some_values();
    outputs.insert(outputs.end(), memories_.begin(), memories_.end());
    return outputs;
  }

 private:
  Ints starting_shape() {
    Ints shape;
    for (std::int64_t axes = random_.between(1, 4); axes > 0; --axes) {
      const std::int64_t extent =
          random_.one_in(4)
              ? random_.between(1, random_.pick(std::array{20, 140, 9000}))
              : random_.pick(std::array{1, 2, 3, 4, 5, 8, 10, 16, 17, 33, 64, 100, 257, 1024, 2500});
      if (size_of(shape) * extent <= most_elements / 2)
        shape.insert(shape.begin() + random_.between(0, std::ssize(shape)), extent);
    }
    return shape;
  }

  // A value that could be almost anything would make all that follows it pass.
  void keep(const std::optional<Expr>& x) {
    if (x && size_of(x->shape()) <= most_elements && pinned_share(*x) >= 0.9) values_.push_back(*x);
  }

  void grow(std::int64_t steps) {
    for (const std::size_t count = values_.size() + steps; values_.size() < count;) keep(step(recent()));
  }

  Exprs some_values() {
    Exprs outputs{values_.back()};
    for (std::int64_t more = random_.between(0, 3); more > 0; --more)
      outputs.push_back(random_.pick(values_));
    return outputs;
  }

  Expr recent() { return random_.one_in(4) ? random_.pick(values_) : values_.back(); }
  std::int64_t axis_of(const Expr& x) { return random_.between(-x.ndim(), x.ndim() - 1); }

  Layout some_layout() { return random_.one_in(2) ? Layout::dense : random_.pick(all_layouts); }

  Ints with_some_ones(Ints shape) {
    for (std::int64_t& extent : shape)
      if (random_.one_in(3)) extent = 1;
    return shape;
  }

  Ints permutation(std::int64_t count) {
    Ints order(count);
    std::iota(order.begin(), order.end(), 0);
    for (std::int64_t i = 1; i < count; ++i) std::swap(order[i], order[random_.between(0, i)]);
    return order;
  }

  Expr fresh(const Ints& shape) {
    return fresh(shape, random_.one_in(2) ? float32 : random_.pick(all_dtypes));
  }

  Expr fresh(const Ints& shape, DType dtype) {
    if (random_.one_in(8)) return with_any_strides(shape, dtype);
    const Layout layout = some_layout();
    if (random_.one_in(8)) {
      const std::vector<Real> specials = special_values(dtype);
      const std::int64_t rarity = random_.pick(Ints{1, 10, 300});
      const auto element = [&](std::int64_t) -> Real {
        return random_.one_in(rarity) ? random_.pick(specials) : random_.between(0, 1);
      };
      return input(dtype, shape, element, layout);
    }
    if (is_float(dtype) && random_.one_in(3)) return random_.reals(dtype, shape, -3, 3, layout);
    return random_.integers(dtype, shape, -5, 5, layout);
  }

  // Its rows may have gaps between them or overlap, and it starts anywhere.
  Expr with_any_strides(const Ints& shape, DType dtype) {
    Ints strides(shape.size());
    std::int64_t reach = 1, first = random_.between(0, 9), size = first + 1;
    for (const std::int64_t axis : permutation(std::ssize(shape))) {
      const std::int64_t step =
          random_.one_in(5) ? random_.between(1, reach) : reach + random_.pick(Ints{0, 0, 1, 8});
      const std::int64_t length = step * std::max<std::int64_t>(shape[axis] - 1, 0);
      strides[axis] = random_.one_in(6) ? -step : step;
      first += strides[axis] < 0 ? length : 0;
      reach += length;
      size += length;
    }
    std::vector<Real> stored(size);
    for (Real& element : stored) element = random_.between(0, dtype == bool_ ? 1 : 5);
    return strided_input(dtype, stored, shape, strides, first);
  }

  // Something that broadcasts with `x`.
  Expr partner(const Expr& x) {
    if (random_.one_in(5)) return random_.pick(Exprs{0, 1, 2, 3, 0.5, -1.25, 0.1});
    for (int tries = 0; tries < 3; ++tries) {
      Expr other = random_.pick(values_);
      const std::optional<Ints> shape = broadcast(x.shape(), other.shape());
      if (shape && size_of(*shape) <= most_elements && !random_.one_in(3)) return other;
    }
    if (x.ndim() > 0 && random_.one_in(4))
      return random_.one_in(2) ? flip(x, axis_of(x)) : arange(0, x.shape().back());
    return fresh(with_some_ones(x.shape()));
  }

  std::optional<Expr> step(const Expr& x) {
    const std::int64_t kind = random_.between(0, x.ndim() == 0 ? 5 : 17);
    if (kind < 6) return elementwise(x);
    if (kind < 9) return view(x);
    return restructured(x);
  }

  // Never a view.
  std::optional<Expr> computed_from(const Expr& x) {
    return random_.one_in(2) ? elementwise(x) : restructured(x);
  }

  Expr restructured(const Expr& x) {
    const std::int64_t kind = random_.between(0, 9);
    if (kind == 9) return multiplied(x);
    if (kind < 1) return joined(x);
    if (kind < 4) return reduced(x);
    if (kind < 6) return gathered(x);
    return kind < 7 ? scanned(x) : scattered(x);
  }

  std::optional<Expr> elementwise(const Expr& x) {
    if (random_.one_in(6)) return converted(x);
    if (random_.one_in(4)) {
      const std::string_view name = random_.pick(operator_names(1));
      return accepts(name, {x}) ? std::optional(map(name, {x})) : std::nullopt;
    }
    Exprs operands{x, partner(x)};
    if (random_.one_in(8)) return where(x > 0, operands[0] * 2, operands[1]);
    if (random_.one_in(20)) return clip(x, operands[1], 3);
    if (random_.one_in(2)) std::swap(operands[0], operands[1]);
    const std::string_view name = random_.one_in(2) ? random_.pick(operator_names(2))
                                                    : random_.pick(std::array{"+", "-", "*", "maximum"});
    return accepts(name, operands) && is_defined(name, operands) ? std::optional(map(name, operands))
                                                                 : std::nullopt;
  }

  std::optional<Expr> converted(const Expr& x) {
    const DType dtype = random_.pick(all_dtypes);
    if (random_.one_in(6)) return through_float8(x, random_.pick(float8_formats));
    if (random_.one_in(4))
      return astype(where(x > 0, x, input(x.dtype(), x.shape(), conversion_edges())), dtype);
    const bool has_same_bits =
        format_of(dtype).bytes == format_of(x.dtype()).bytes && dtype != bool_ && x.dtype() != bool_;
    return has_same_bits && random_.one_in(2) ? bitcast(x, dtype) : astype(x, dtype);
  }

  // Not an integer division that may be by zero, nor a power that PyTorch treats apart.
  static bool is_defined(std::string_view name, const Exprs& operands) {
    const DType dtype = result_type(operands);
    const Expr& right = operands[1];
    if (name == "pow") return !right.array().weak || !is_float(right.dtype());
    const bool divides = name == "%" || name == "remainder" || name == "fmod" || name.ends_with("_divide");
    return !divides || is_float(dtype) ||
           std::ranges::none_of(as_operand(right, dtype, right.shape()),
                                [](const Range& r) { return r.contains(0); });
  }

  Expr view(const Expr& x) {
    const std::int64_t axis = axis_of(x);
    Ints shape = x.shape();
    switch (random_.between(0, 4)) {
      case 0: return transpose(x, permutation(x.ndim()));
      case 1: return flip(x, axis);
      case 2: {
        const std::int64_t extent = shape[(axis + x.ndim()) % x.ndim()];
        const std::int64_t start = random_.between(0, extent / 3);
        const std::int64_t stop = extent - random_.between(0, extent / 3);
        return slice(x, axis, start, stop, random_.pick(std::array{1, 1, 2, 3}));
      }
      case 3: return reshape(x, factors_of(size_of(shape)));
      default:
        shape.insert(shape.begin() + random_.between(0, x.ndim()), 1);
        const Expr expanded = reshape(x, shape);
        *std::ranges::find(shape, 1) = random_.between(1, 5);
        return broadcast_to(expanded, shape);
    }
  }

  Ints factors_of(std::int64_t size) {
    Ints shape(random_.between(1, 4), 1);
    for (std::int64_t prime = 2; size > 1; ++prime)
      for (; size % prime == 0; size /= prime) shape[random_.between(0, std::ssize(shape) - 1)] *= prime;
    return shape;
  }

  Expr joined(const Expr& x) {
    const std::int64_t axis = random_.between(0, x.ndim() - 1);
    if (random_.one_in(8)) return stack({x, random_.one_in(2) ? flip(x, axis) : fresh(x.shape())}, axis);
    if (random_.one_in(8)) return tile(x, {random_.between(1, 3), random_.between(1, 2)});
    if (random_.one_in(2)) {
      std::vector<sn::PadWidth> widths(x.ndim());
      widths[axis] = {random_.between(x.shape()[axis] > 1 ? -1 : 0, 3), random_.between(0, 3)};
      return pad(x, widths, random_.between(0, 1));
    }
    Ints shape = x.shape();
    shape[axis] = random_.between(0, 5);
    const std::int64_t cut = random_.between(0, x.shape()[axis]);
    const Exprs pieces =
        random_.one_in(2) ? Exprs{x, fresh(shape)} : Exprs{slice(x, axis, cut), slice(x, axis, 0, cut)};
    return concat(pieces, axis);
  }

  Expr reduced(const Expr& x) {
    Ints axes;
    for (std::int64_t axis = 0; axis < x.ndim(); ++axis)
      if (random_.one_in(3)) axes.push_back(axis);
    if (axes.empty()) axes = {-1};
    if (is_float(x.dtype()) && random_.one_in(5)) return normalised(x, axes);
    if (random_.one_in(30)) return x + reduce("sum", slice(x, axes[0], 0, 0), axes, sn::keepdims);
    const std::string_view name = random_.one_in(3) ? "sum" : random_.pick(reduction_names(x.dtype()));
    if (random_.one_in(2)) return reduce(name, x, axes, {.keepdims = random_.one_in(2)});
    return x + reduce(name, x, axes, sn::keepdims);
  }

  Expr normalised(const Expr& x, const Ints& axes) {
    const auto weight = [&] { return fresh({x.shape().back()}, x.dtype()); };
    switch (random_.between(0, 4)) {
      case 0: return log_softmax(x, axes);
      case 1: return rms_norm(x, {-1}, weight());
      case 2: {
        const Expr scale = weight();
        return layer_norm(x, {-1}, scale, weight());
      }
      default: return softmax(x, axes);
    }
  }

  // On either side of matrices, or of one that is the same throughout its batch.
  Expr multiplied(const Expr& x) {
    const bool is_left = x.ndim() == 1 || !random_.one_in(3);
    const Expr own = x.ndim() == 1 ? reshape(x, {1, -1}) : x;
    const std::int64_t side = std::min(random_.pick(Ints{1, 2, 3, 8, 17, 40, 72, 130}),
                                       std::max<std::int64_t>(most_terms / size_of(x.shape()), 1));
    Ints shape = random_.one_in(2) ? Ints(2) : with_some_ones(own.shape());
    shape.end()[-2] = is_left ? own.shape().back() : side;
    shape.back() = is_left ? side : own.shape().end()[-2];

    const DType dtype = x.dtype() == bool_ || random_.one_in(3) ? random_.pick(float_dtypes) : x.dtype();
    Exprs factors{dtype == x.dtype() ? own : astype(own, dtype), fresh(shape, dtype)};
    if (!is_left) std::swap(factors[0], factors[1]);
    if (!random_.one_in(6)) return matmul(factors[0], factors[1]);
    // Tensor cores keep only some 14 bits of a sum of 8-bit products, and these have no more.
    for (Expr& factor : factors) factor = clip(map("round", {astype(factor, float32)}), -4, 4);
    return scaled_matmul(factors[0], factors[1],
                         {random_.pick(float8_formats), random_.pick(float8_formats)});
  }

  Expr scanned(const Expr& x) {
    const std::string_view name = random_.one_in(2) ? "cumsum" : random_.pick(scan_names);
    return scan(name, x, random_.one_in(6) ? std::nullopt : std::optional(axis_of(x)));
  }

  // Read from memory, made from `arange`, or computed from another value.
  Expr indices(const Ints& shape, std::int64_t size) {
    const std::int64_t kind = random_.between(0, 3);
    const std::int64_t count = size_of(shape);
    if (kind == 0) {
      const std::int64_t step = random_.pick(std::array{1, 1, 2, 3, -1});
      const std::int64_t first = random_.between(-size, size - 1);
      const Expr line = reshape(arange(first, first + count * step, step), shape);
      const std::int64_t last = first + (count - 1) * step;
      return last >= -size && last < size ? line : line % size;
    }
    const Expr other = recent();
    if (kind == 1 && size_of(other.shape()) >= count) {
      const Expr part =
          other.shape() == shape ? other : reshape(slice(reshape(other, {-1}), 0, 0, count), shape);
      const Expr whole = astype(part, int64);
      if (std::ranges::all_of(whole.array().elements, &Range::is_exact))
        return random_.one_in(2) ? whole % size : clip(whole, -size, size - 1);
    }
    const DType dtype = random_.pick(integer_dtypes);
    return random_.indices(shape, size, dtype, some_layout());
  }

  // How many indices go along an axis of `x`.
  std::int64_t index_count(const Expr& x, std::int64_t axis) {
    const std::int64_t extent = x.shape()[axis];
    const std::int64_t count = random_.pick(Ints{1, 2, 7, 16, 40, 300, extent, extent, 3 * extent});
    return std::min(count, most_elements * extent / size_of(x.shape()));
  }

  Expr indices_on(const Expr& x, std::int64_t axis) {
    const std::int64_t count = index_count(x, axis);
    const Ints shape = random_.one_in(4) ? factors_of(count) : Ints{count};
    return indices(count == 1 && random_.one_in(2) ? Ints{} : shape, x.shape()[axis]);
  }

  Expr indices_along(const Expr& x, std::int64_t axis) {
    if (random_.one_in(5)) {
      const Expr largest = reduce("argmax", x, {axis}, sn::keepdims);
      if (std::ranges::all_of(largest.array().elements, &Range::is_exact)) return largest;
    }
    Ints shape = random_.one_in(2) ? x.shape() : with_some_ones(x.shape());
    shape[axis] = index_count(x, axis);
    return indices(shape, x.shape()[axis]);
  }

  IndexList index_list(const Expr& x, std::int64_t last_axis) {
    const Ints common = factors_of(index_count(x, last_axis));
    IndexList list(last_axis + 1);
    for (std::int64_t axis = 0; axis <= last_axis; ++axis)
      if (axis == last_axis || !random_.one_in(3))
        list[axis] = indices(with_some_ones(common), x.shape()[axis]);
    return list;
  }

  Expr gathered(const Expr& x) {
    const std::int64_t axis = random_.between(0, x.ndim() - 1);
    switch (random_.between(0, 5)) {
      case 0: return take(x, indices_on(reshape(x, {-1}), 0));
      case 1: return index(x, index_list(x, axis));
      case 2:
      case 3: return take_along_axis(x, indices_along(x, axis), axis);
      default: return take(x, indices_on(x, axis), axis - x.ndim());
    }
  }

  // Values for the elements that `old` holds, from which they may be computed.
  Expr replacement(const Expr& old) {
    const std::int64_t kind = random_.between(0, 5);
    if (kind == 0) return random_.pick(Exprs{0, 1, 3, 0.5});
    if (kind == 1) return fresh(with_some_ones(old.shape()));
    if (kind == 2) return fresh(old.shape());
    for (int tries = 0; tries < 8; ++tries) {
      const std::optional<Expr> next = kind == 3 ? recent() : step(old);
      if (next && broadcast(next->shape(), old.shape()) == old.shape()) return *next;
    }
    return old + 1;
  }

  Expr scattered(const Expr& x) {
    const std::int64_t axis = random_.between(0, x.ndim() - 1);
    const std::int64_t kind = random_.between(0, 2);
    if (kind == 0) {
      const Expr where = indices_on(x, axis);
      return index_add(x, where, replacement(take(x, where, axis)), axis);
    }
    sn::ScatterOptions options{random_.pick(all_combines), !random_.one_in(3)};
    if (x.dtype() == bool_ && options.combine == sn::Combine::mean) options.combine = sn::Combine::set;
    if (kind == 1) {
      const Expr where = indices_along(x, axis);
      return put_along_axis(x, where, replacement(take_along_axis(x, where, axis)), axis, options);
    }
    const IndexList list = index_list(x, axis);
    return index_put(x, list, replacement(index(x, list)), options);
  }

  // A window of these extents at some place in a tensor of this shape, with any steps that fit.
  View window(const Ints& shape, const Ints& extents) {
    View view = std::identity();
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const std::int64_t gaps = extents[axis] - 1;
      const std::int64_t step = 2 * gaps < shape[axis] && random_.one_in(2) ? 2 : 1;
      const std::int64_t start = random_.between(0, shape[axis] - 1 - gaps * step);
      const bool reversed = random_.one_in(5);
      view = [=](const Expr& x) {
        const Expr part = extents[axis] == shape[axis]
                              ? view(x)
                              : slice(view(x), axis, start, start + gaps * step + 1, step);
        return reversed ? flip(part, axis) : part;
      };
    }
    return view;
  }

  Ints window_extents(Ints shape) {
    for (std::int64_t& extent : shape)
      if (random_.one_in(3)) extent = random_.pick(Ints{1, (extent + 1) / 2, random_.between(1, extent)});
    return shape;
  }

  Expr part_of(const Expr& x) {
    return random_.one_in(2) ? x : window(x.shape(), window_extents(x.shape()))(x);
  }

  Expr written(const Expr& memory) {
    if (random_.one_in(4)) return assign(memory, std::identity(), scattered(memory));
    if (const Expr earlier = recent(); earlier.shape() == memory.shape() && random_.one_in(3))
      return assign(memory, std::identity(), earlier);
    const Ints extents = random_.one_in(3) ? memory.shape() : window_extents(memory.shape());
    const View place = window(memory.shape(), extents);
    // The source often overlaps the target, exactly or not.
    const Expr other = random_.pick(memories_);
    const Expr old = (random_.one_in(2) ? place : window(memory.shape(), extents))(other);
    const Ints order = random_.one_in(4) ? permutation(memory.ndim()) : Ints{};
    const auto turned = [order](const Expr& x) { return order.empty() ? x : transpose(x, order); };
    const Expr source = random_.one_in(5) ? turned(old) : replacement(turned(old));
    return assign(memory, [=](const Expr& x) { return turned(place(x)); }, source);
  }

  Random random_;
  // None of these aliases a memory, so a write leaves them as they are.
  Exprs values_;
  // What each tensor that is written holds now. They have one shape.
  Exprs memories_;
};

}  // namespace

Exprs random_program(std::uint64_t seed) { return Generator(seed).program(); }
Exprs random_program_with_writes(std::uint64_t seed) { return Generator(seed).program_with_writes(); }

}  // namespace test
