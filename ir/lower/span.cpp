#include "ir/lower/span.hpp"

#include <numeric>

namespace sinter::ir {

Span::Span(Workbench& bench, const Level& level)
    : bench_(&bench),
      level_(&level),
      first_(level.block * level.tile()),
      most_(std::min(level.tile(), level.extent)),
      grain_(level.may_change ? 1 : std::gcd(most_, level.extent)) {
  length_ =
      fills(most_) && !level.may_change
          ? number(most_)
          : apply(Op::min, number(most_), number(level.extent) - bench.indices.emit(first_, DType::int64));
}

Expr Span::has(const Index& offset) const {
  const Expr position = bench_->indices.emit(offset);
  return position < cast(length_, position.dtype());
}

void Span::place(Point& point, const Index& offset) const {
  bench_->nest.place(point, *level_, first_ + offset);
  point.has_lanes |= bench_->indices.varies_by_lane(offset);
}

void Span::place_masked(Point& point, const Index& offset, std::int64_t step) const {
  place(point, offset);
  Variables axes = 0;
  for (const int axis : level_->axes) axes |= bit(axis);
  if (!fills(step)) point.masks.push_back({axes, has(offset)});
}

Span Span::part(const Index& offset, std::int64_t count) const {
  if (offset == Index{} && fits(count)) return *this;
  Span part = *this;
  part.first_ = first_ + offset;
  part.most_ = count;
  part.grain_ = std::gcd(grain_, count);
  part.length_ = fills(count)
                     ? number(count)
                     : apply(Op::min, number(count), length_ - bench_->indices.emit(offset, DType::int64));
  return part;
}

Span Span::only_if(Expr condition) const {
  if (bench_->builder.is(condition, true)) return *this;
  Span span = *this;
  span.length_ = select(condition, length_, number(0));
  span.may_be_empty_ = true;
  return span;
}

Span Span::padded(std::int64_t step) const {
  if (fills(step)) return *this;
  Span span = *this;
  span.length_ = (length_ + number(step - 1)) / number(step) * number(step);
  span.most_ = round_up(most_, step);
  span.grain_ = step;
  return span;
}

Span::Carried Span::run(std::int64_t step, Steps steps, const Carried& carried,
                        const std::function<Carried(const Index&, Carried)>& body) const {
  if (steps == Steps::rest ? fills(step) : steps == Steps::full && fits(step - 1)) return carried;
  const bool is_one_step = fits(step) && (steps == Steps::all || fills(step)) && !may_be_empty_;
  if (is_one_step) return body(0, carried);

  const Expr full = length_ / number(step), all = (length_ + number(step - 1)) / number(step);
  // A counter that could only be zero would simplify the code, and cost a binary of its own.
  const Range turns{0, std::max<std::int64_t>(ceil_div(most_, step) - 1, 1)};
  return bench_->builder.loop(steps == Steps::rest ? full : number(0), steps == Steps::full ? full : all,
                              carried, [&](Expr counter, Carried values) {
                                return body(bench_->indices.variable(counter, turns) * step,
                                            std::move(values));
                              });
}

void Span::for_each(std::int64_t step, const std::function<void(const Index&)>& body, Steps steps) const {
  run(step, steps, {}, [&](const Index& offset, const Carried&) {
    body(offset);
    return Carried{};
  });
}

}  // namespace sinter::ir
